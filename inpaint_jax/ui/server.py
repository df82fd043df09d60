"""Serves one page and the fills it asks for, to this machine only."""

import logging
import math
import socket
import threading
from typing import Any

import flask
import numpy as np
from PIL import Image
from werkzeug import exceptions, serving

from inpaint_jax.errors import InputError
from inpaint_jax.inpainter import Inpainter
from inpaint_jax.photos import files, holes, writing
from inpaint_jax.photos.files import Photo
from inpaint_jax.ui.versions import Version, Versions

MAX_UPLOAD = 300 * 10**6
PREVIEW_SIDE = 4096

_HEADERS = {
  "Content-Security-Policy": (
    "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
  ),
  "Cross-Origin-Resource-Policy": "same-origin",
  "X-Content-Type-Options": "nosniff",
  "Referrer-Policy": "same-origin",
  "Cache-Control": "no-store",
}


def listen(inpainter: Inpainter, port: int) -> serving.BaseWSGIServer:
  """A server on loopback, ready for `serve_forever`. Port 0 picks a free one."""
  logging.getLogger("werkzeug").setLevel(logging.WARNING)
  try:
    bound = socket.create_server(("127.0.0.1", port))
  except OSError as error:
    message = f"cannot listen on port {port} ({error.strerror}); try another --port"
    raise InputError(message) from None
  with bound:
    host, app = bound.getsockname()[0], create_app(inpainter)
    return serving.make_server(host, port, app, threaded=True, fd=bound.fileno())


def create_app(inpainter: Inpainter) -> flask.Flask:
  app = _guarded_app()
  versions, request = Versions(), flask.request
  turn = threading.Lock()  # One job at a time bounds the memory in use.

  def publish(version: Version, photo: Photo, extras: dict[str, Any]) -> dict[str, Any]:
    version.pictures["preview"] = _preview(photo)
    for name, picture in extras.items():
      version.pictures[name] = writing.encode(Photo(picture), "png")
    return {
      "id": versions.add(version),
      "width": photo.shape[1],
      "height": photo.shape[0],
      "extras": list(extras),
      "transparent": writing.has_transparency(photo),
      "floats": photo.pixels.dtype.kind == "f",
      "stochastic": inpainter.model.stochastic,
    }

  @app.get("/")
  def page() -> flask.Response:
    return app.send_static_file("index.html")

  @app.post("/photos")
  def upload() -> dict[str, Any]:
    data = request.get_data()
    with turn:
      photo = files.read(data, "this file")
      return publish(Version(photo), photo, {})

  @app.post("/photos/<key>/fill")
  def fill(key: str) -> dict[str, Any]:
    """The body is a mask; without one, the photo's transparent pixels are filled."""
    data = request.get_data()
    seed, whole = request.args.get("seed", 0, int), "whole" in request.args
    with turn:
      before = versions.get(key)
      photo = before.photo()
      mask = files.read(data, "the mask") if data else None
      hole = holes.find(photo, mask, tell=lambda note: None)
      if not hole.any():
        raise InputError("brush over what should go first")
      ((filled, extras),) = inpainter.fill(
        photo, hole, seed=seed, opaque=mask is None, whole=whole, extras=True
      )
      return publish(before.then(filled, hole), filled, extras)

  @app.get("/photos/<key>/pictures/<name>")
  def picture(key: str, name: str) -> flask.Response:
    with turn:
      data = versions.get(key).pictures.get(name) or flask.abort(404)
    kind = "png" if data.startswith(b"\x89PNG") else "jpeg"
    return flask.Response(data, mimetype=f"image/{kind}")

  @app.get("/photos/<key>/download.<suffix>")
  def download(key: str, suffix: str) -> flask.Response:
    kind = writing.FORMATS.get(f".{suffix}") or flask.abort(404)
    with turn:
      data = writing.encode(versions.get(key).photo(), kind)
    return flask.Response(data, mimetype=f"image/{kind}")

  return app


def _guarded_app() -> flask.Flask:
  """An app that answers its own page alone, and reports faults as JSON."""
  app = flask.Flask(__name__)
  # The Host check stops a site that points its own name at this machine.
  app.config.update(
    TRUSTED_HOSTS=["127.0.0.1", "localhost"], MAX_CONTENT_LENGTH=MAX_UPLOAD
  )

  @app.before_request
  def same_origin() -> None:
    if flask.request.origin not in (None, flask.request.host_url.rstrip("/")):
      flask.abort(403)

  @app.after_request
  def with_headers(response: flask.Response) -> flask.Response:
    response.headers.update(_HEADERS)
    return response

  @app.errorhandler(InputError)
  def bad_input(error: InputError) -> tuple[dict[str, str], int]:
    return {"error": str(error)}, 400

  @app.errorhandler(exceptions.HTTPException)
  def refused(error: exceptions.HTTPException) -> tuple[dict[str, str], int]:
    too_large = f"the file is past the limit of {MAX_UPLOAD // 10**6} MB"
    return {"error": too_large if error.code == 413 else error.name}, error.code or 500

  return app


def _preview(photo: Photo) -> bytes:
  """A picture any browser shows, in the photo's colours and with no other metadata."""
  pixels = files.to_depth(photo.pixels, np.uint8)
  if (step := math.ceil(max(photo.shape) / PREVIEW_SIDE)) > 1:
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    pixels = np.atleast_3d(image.reduce(step))
  shown = Photo(pixels, photo.metadata.only_colour())
  small = max(shown.shape) <= 1024
  return writing.encode(shown, "png" if small or shown.alpha is not None else "jpeg")
