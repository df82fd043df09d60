"""The server answers its own page, and nothing else."""

import io

import numpy as np
import pytest
from PIL import Image

pytest.importorskip("flask")

from inpaint_jax import InputError, pictures
from inpaint_jax.ui import server, versions

PHOTO = np.random.default_rng(0).integers(0, 2**16, (24, 30), np.uint16)


@pytest.fixture
def client(inpainter):
  return server.create_app(inpainter).test_client()


def upload(client):
  return client.post("/photos", data=pictures.png_bytes(PHOTO)).json["id"]


def test_fills_build_on_each_other_at_the_photos_own_depth(client, inpainter):
  key, expected = upload(client), PHOTO
  for hole in (np.eye(24, 30, dtype=bool), np.eye(24, 30, 9, dtype=bool)):
    key = client.post(f"/photos/{key}/fill?seed=3", data=pictures.png_bytes(hole)).json[
      "id"
    ]
    expected = inpainter(expected, hole, seed=3)
  download = np.array(
    Image.open(io.BytesIO(client.get(f"/photos/{key}/download.png").data))
  )
  np.testing.assert_allclose(download, expected, atol=2)


def test_a_large_photo_is_previewed_smaller_in_8_bits(client, monkeypatch):
  monkeypatch.setattr(server, "PREVIEW_SIDE", 16)
  preview = client.get(f"/photos/{upload(client)}/pictures/preview").data
  expected = PHOTO.reshape(12, 2, 15, 2).mean((1, 3)) / 257
  np.testing.assert_allclose(Image.open(io.BytesIO(preview)), expected, atol=1.5)


def test_other_hosts_origins_and_files_are_refused(client):
  assert client.get("/", headers={"Host": "other.invalid"}).status_code == 400
  origin = {"Origin": "http://localhost:1"}
  assert client.post("/photos", data=b"x", headers=origin).status_code == 403
  for path in ("/static/../server.py", f"/photos/{upload(client)}/pictures/other"):
    assert client.get(path).status_code == 404
  assert "default-src 'self'" in client.get("/").headers["Content-Security-Policy"]


def test_bad_and_oversized_uploads_get_a_message(client):
  assert "not an image" in client.post("/photos", data=b"text").json["error"]
  client.application.config["MAX_CONTENT_LENGTH"] = 10
  assert "limit" in client.post("/photos", data=bytes(11)).json["error"]


def test_the_least_recently_used_photo_is_forgotten(client, monkeypatch):
  monkeypatch.setattr(versions, "MAX_BYTES", 4 * PHOTO.nbytes)
  first, second = upload(client), upload(client)
  client.get(f"/photos/{first}/pictures/preview")
  upload(client)
  assert client.get(f"/photos/{first}/download.png").status_code == 200
  assert (
    "open the photo again" in client.get(f"/photos/{second}/download.png").json["error"]
  )


def test_it_listens_on_loopback_and_reports_a_taken_port(inpainter):
  with server.listen(inpainter, 0) as first:
    assert first.socket.getsockname()[0] == "127.0.0.1"
    with pytest.raises(InputError, match="--port"):
      server.listen(inpainter, first.port)
