"""Fetching, checking, converting and caching weights."""

import concurrent.futures
import dataclasses
import functools
import hashlib
import http.server
import os
import socket
import subprocess
import sys
import threading
import types

import numpy as np
import pytest
import safetensors.numpy

from inpaint_jax import runtime
from inpaint_jax.errors import InputError
from inpaint_jax.frozen import convert, hub, inception, lpips

WEIGHT = np.arange(24, dtype=np.float32).reshape(4, 3, 2, 1)
SHAPES = convert.layer_shapes("conv", 2, 1, 3, 4)


def converter(state):
  weights = state.layer("conv", "body.0")
  state.finish(unused=("head.",))
  return weights


@pytest.fixture
def site(tmp_path, monkeypatch):
  """A published file on a local web server, and an empty cache."""
  monkeypatch.setattr(runtime, "cache_dir", lambda: tmp_path / "cache")
  monkeypatch.setenv("no_proxy", "127.0.0.1")
  file, requests = tmp_path / "toy.safetensors", []
  tensors = {"body.0.weight": WEIGHT, "body.0.bias": np.ones(4), "head.w": np.ones(1)}
  safetensors.numpy.save_file(tensors, file)

  class Handler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
      requests.append(self.path)

  handler = functools.partial(Handler, directory=tmp_path)
  with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    digest = hashlib.sha256(file.read_bytes()).hexdigest()
    source = hub.Release(
      "toy", f"http://127.0.0.1:{server.server_port}", file.name, digest
    )
    yield types.SimpleNamespace(source=source, file=file, requests=requests)
    server.shutdown()


def load(source, path=""):
  return hub.load(source, SHAPES, converter, str(path))


def test_loaders_that_start_together_share_one_download(site):
  with concurrent.futures.ThreadPoolExecutor(4) as pool:
    results = list(pool.map(load, [site.source] * 8))
  assert len(site.requests) == 1
  for weights in results:
    np.testing.assert_array_equal(weights["conv.kernel"], WEIGHT.transpose(2, 3, 1, 0))


def test_a_damaged_cache_is_made_again(site):
  load(site.source)
  cached = hub.cached_path(site.source)
  cached.write_bytes(cached.read_bytes()[:-9])
  np.testing.assert_array_equal(load(site.source)["conv.bias"], 1)
  assert len(site.requests) == 2


def test_a_download_with_another_hash_is_refused_and_not_cached(site):
  source = dataclasses.replace(site.source, sha256="0" * 8)
  with pytest.raises(InputError, match="SHA-256"):
    load(source)
  assert not hub.cached_path(source).exists()


def test_a_local_file_may_be_published_or_converted(site, tmp_path):
  weights = load(site.source, site.file)
  half = tmp_path / "half.safetensors"
  safetensors.numpy.save_file(
    {k: v.astype(np.float16) for k, v in weights.items()}, half
  )
  again = load(site.source, half)["conv.kernel"]
  assert again.dtype == np.float32 and not site.requests
  np.testing.assert_array_equal(again, weights["conv.kernel"])

  hub.check_published(site.source, str(site.file))
  hub.check_published(site.source, str(hub.cached_path(site.source)))
  with pytest.raises(InputError, match="nor a conversion"):
    hub.check_published(site.source, str(half))


@pytest.mark.parametrize("content", [None, b"", b"<html>Sign in</html>"])
def test_a_wrong_local_file_is_refused_even_with_a_full_cache(site, tmp_path, content):
  load(site.source)
  path = tmp_path / "wrong.pth"
  if content is not None:
    path.write_bytes(content)
  with pytest.raises(InputError, match=r"wrong\.pth"):
    load(site.source, path)


def test_other_weights_never_pass_for_a_metric(tmp_path):
  path = tmp_path / "other.safetensors"
  safetensors.numpy.save_file({k: np.ones(s) for k, s in lpips._HEADS.items()}, path)
  for module in (lpips, inception):
    with pytest.raises(InputError, match="nor a conversion"):
      module.load(str(path))


def test_a_silent_server_and_a_missing_file_end_with_the_cause(site, monkeypatch):
  monkeypatch.setattr(hub, "TIMEOUT_SECONDS", 0.2)
  with socket.create_server(("127.0.0.1", 0)) as silent:
    url = f"http://127.0.0.1:{silent.getsockname()[1]}"
    with pytest.raises(InputError, match="timed out"):
      load(dataclasses.replace(site.source, repository=url))
  with pytest.raises(InputError, match="404"):
    load(dataclasses.replace(site.source, filename="gone.safetensors"))


def test_a_missing_package_names_the_extra(site):
  with pytest.raises(InputError, match=r"\[convert\]"):
    load(hub.Package("toy", "no-such-distribution", "toy.pth", "00"))


def test_an_unreachable_hub_ends_with_one_line(tmp_path):
  program = (
    "from inpaint_jax import errors; from inpaint_jax.frozen import vgg\n"
    "with errors.one_line_exit(): vgg.load()"
  )
  with socket.socket() as closed:
    closed.bind(("127.0.0.1", 0))
    env = os.environ | {
      "HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}",
      "HF_HOME": str(tmp_path),
      "XDG_CACHE_HOME": str(tmp_path),
      "no_proxy": "127.0.0.1",
    }
    done = subprocess.run(
      [sys.executable, "-c", program], env=env, capture_output=True, text=True
    )
  (line,) = done.stderr.splitlines()
  assert done.returncode == 1 and "timm/vgg16.tv_in1k" in line


def test_conversion_is_strict_both_ways():
  state = {"body.0.weight": WEIGHT, "body.0.bias": np.ones(4)}
  with pytest.raises(InputError, match=r"unknown tensors, as body\.1"):
    converter(convert.StateDict(state | {"body.1.bias": np.ones(4)}))
  with pytest.raises(InputError, match=r"lack body\.0\.bias"):
    converter(convert.StateDict({"body.0.weight": WEIGHT}))
