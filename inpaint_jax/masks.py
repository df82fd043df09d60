"""Hole generators: the mask protocols of the inpainting literature.

A protocol is a function that draws on a `Canvas`; `PROTOCOLS` names them. Lengths are
in pixels of the frame that the protocol was published for, and scale with the size.
"""

import functools
import math
import re
import string
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool
from PIL import Image, ImageDraw, ImageFont

from inpaint_jax import errors
from inpaint_jax.photos import files, holes

MIN_SIZE, MAX_SIZE = 8, 4096

Point = tuple[float, float]
Span = tuple[int, int]  # inclusive


class Canvas:
  """A mask of `size` pixels a side, drawn on in coordinates from 0 to `frame`."""

  def __init__(self, size: int, rng: np.random.Generator):
    self.size, self.rng, self.frame = size, rng, 256
    self.image = Image.new("L", (size, size))
    self.pen = ImageDraw.Draw(self.image)

  def hole(self) -> Bool[np.ndarray, "s s"]:
    return np.asarray(self.image) > 0

  def between(self, low: float, high: float) -> float:
    return low + (high - low) * self.rng.random()

  def whole(self, low: int, high: int) -> int:
    """A whole number from `low` to `high`, both included."""
    return low + int((high - low + 1) * self.rng.random())

  def anywhere(self) -> Point:
    return self.whole(0, self.frame - 1), self.whole(0, self.frame - 1)

  def step(self, start: Point, length: float, angle: float) -> Point:
    """Where a step ends, clipped to the frame."""
    x, y = start[0] + length * math.cos(angle), start[1] + length * math.sin(angle)
    return min(max(x, 0), self.frame), min(max(y, 0), self.frame)

  def box(self, x: float, y: float, width: float, height: float) -> None:
    scale = self.size / self.frame
    left, top, right, bottom = (round(v * scale) for v in (x, y, x + width, y + height))
    if right > left and bottom > top:
      self.pen.rectangle((left, top, right - 1, bottom - 1), 255)

  def stroke(self, points: list[Point], width: float) -> None:
    """A line through the points, with round joints and ends."""
    scale = self.size / self.frame
    pixels = [(round(x * scale), round(y * scale)) for x, y in points]
    thickness = max(round(width * scale), 1)
    self.pen.line(pixels, 255, thickness)
    if thickness > 2:
      for x, y in pixels:
        self.pen.circle((x, y), (thickness - 1) // 2, 255)


Painter = Callable[[Canvas], None]


def _center(canvas: Canvas, side: int = 128) -> None:
  canvas.box((256 - side) / 2, (256 - side) / 2, side, side)


def _random_box(canvas: Canvas, low: float, high: float) -> tuple[float, ...]:
  """A box inside the frame that covers a share of it from `low` to `high`."""
  area, aspect = canvas.between(low, high) * 256**2, 2 ** canvas.between(-1, 1)
  width, height = math.sqrt(area * aspect), math.sqrt(area / aspect)
  return canvas.between(0, 256 - width), canvas.between(0, 256 - height), width, height


def _transinpaint(canvas: Canvas) -> None:
  """A box of 10-50%, or strokes joining 50 points of its border.

  The paper gives neither the share of each kind nor the strokes' width.
  """
  x, y, width, height = _random_box(canvas, 0.1, 0.5)
  if canvas.rng.random() < 0.5:
    canvas.box(x, y, width, height)
    return
  corners = np.cumsum([0, width, height, width, height])
  along = canvas.rng.uniform(0, corners[-1], 50)
  xs = np.interp(along, corners, [x, x + width, x + width, x, x])
  ys = np.interp(along, corners, [y, y, y + height, y + height, y])
  canvas.stroke(list(zip(xs.tolist(), ys.tolist(), strict=True)), canvas.whole(8, 24))


def _walk(canvas: Canvas) -> Iterator[None]:
  """Draws one of MMT's random walks, pausing after each segment."""
  start = canvas.anywhere()
  for _ in range(canvas.whole(0, 25)):
    end = canvas.step(start, canvas.whole(0, 100), canvas.between(0, math.tau))
    # The authors draw with OpenCV, whose lines are one pixel wider than asked.
    canvas.stroke([start, end], canvas.whole(10, 24) // 2 * 2 + 1)
    start = end
    yield


def _mmt(canvas: Canvas) -> None:
  """MMT's training masks: an off-centre square or 3-15 walks."""
  if canvas.rng.random() < 0.5:
    side, corner = 256 // canvas.between(2, 3), canvas.whole(64, 127)
    mirrored = canvas.rng.random() < 0.5
    canvas.box(256 - corner - side if mirrored else corner, corner, side, side)
    return
  for _ in range(canvas.whole(3, 15)):
    for _ in _walk(canvas):
      pass


def _ratio(canvas: Canvas, low: int, high: int) -> None:
  """MMT's walks, stopped at an area drawn evenly from (low, high] percent."""
  fewest, most = low * canvas.size**2 // 100 + 1, high * canvas.size**2 // 100
  if fewest > most:
    raise errors.InputError(f"no {canvas.size} px mask covers {low}-{high}%")
  target, before = canvas.whole(fewest, most), canvas.hole()
  while True:
    for _ in _walk(canvas):
      hole = canvas.hole()
      excess = np.count_nonzero(hole) - target
      if excess >= 0:
        hole.flat[np.flatnonzero(hole & ~before)[:excess]] = False
        canvas.image.paste(Image.fromarray(hole))
        return
      before = hole


class _Lama(NamedTuple):
  strokes: Span
  length: Span
  width: Span
  boxes: Span = (0, 0)
  side: Span = (0, 0)
  margin: int = 0
  box_share: float = 0.0
  max_area: float = 0.5


# At 256 and at 512 px.
_THIN = _Lama((4, 51), (10, 49), (5, 14)), _Lama((4, 71), (10, 109), (5, 24))
_MEDIUM = (
  _Lama((4, 6), (10, 109), (5, 54), (1, 5), (10, 50), 0, 0.3 / 1.3),
  _Lama((4, 11), (10, 209), (5, 104), (1, 5), (30, 150), 0, 0.3 / 1.3),
)
_THICK = (
  _Lama((1, 6), (10, 209), (5, 104), (1, 3), (30, 150), 10, 0.3 / 1.3),
  _Lama((1, 6), (10, 459), (5, 254), (1, 4), (30, 300), 10, 0.3 / 1.3),
)
_LAMA_TRAINING = (_THICK[0]._replace(boxes=(1, 4), box_share=0.5, max_area=1.0),)


def _published(canvas: Canvas, count: int) -> int:
  """Picks the settings for 256 px (0) or for 512 px (1), and sets the frame."""
  which = int(count > 1 and canvas.size > 384)
  canvas.frame = 256 << which
  return which


def _lama(canvas: Canvas, settings: tuple[_Lama, ...]) -> None:
  """Suvorov et al. 2022: all boxes or all strokes, redrawn if too large."""
  lama = settings[_published(canvas, len(settings))]
  while True:
    if canvas.rng.random() < lama.box_share:
      for _ in range(canvas.whole(*lama.boxes)):
        sides = canvas.whole(*lama.side), canvas.whole(*lama.side)
        x, y = (
          canvas.whole(lama.margin, canvas.frame - lama.margin - s) for s in sides
        )
        canvas.box(x, y, *sides)
    else:
      for number in range(canvas.whole(*lama.strokes)):
        start = canvas.anywhere()
        for _ in range(canvas.whole(1, 5)):
          from_down = (0.01 + canvas.whole(0, 3)) * (1 if number % 2 else -1)
          end = canvas.step(start, canvas.whole(*lama.length), math.pi / 2 - from_down)
          # OpenCV draws a width of 2n - 1 or 2n as 2n + 1 pixels.
          canvas.stroke([start, end], (canvas.whole(*lama.width) + 1) // 2 * 2 + 1)
          start = end
    if np.count_nonzero(canvas.hole()) <= lama.max_area * canvas.size**2:
      return
    canvas.pen.rectangle((0, 0, canvas.size, canvas.size), 0)


def _mat(canvas: Canvas, settings: tuple[tuple[int, int, int], ...]) -> None:
  """Li et al. 2022. Settings are the most half-size boxes, boxes and strokes."""
  halves, fulls, strokes = settings[_published(canvas, len(settings))]
  frame = canvas.frame
  reach = frame * math.sqrt(2) / 8
  for _ in range(canvas.whole(0, strokes)):
    low, high = (math.tau / 5 + s * canvas.between(0, math.tau / 15) for s in (-1, 1))
    points = [canvas.anywhere()]
    for number in range(canvas.whole(4, 17)):
      length = min(max(canvas.rng.normal(reach, reach / 2), 0), 2 * reach)
      angle = canvas.between(low, high) * (1 if number % 2 else -1)
      points.append(canvas.step(points[-1], length, angle))
    canvas.stroke(points, canvas.whole(12, 47))
  for flip in (Image.Transpose.FLIP_LEFT_RIGHT, Image.Transpose.FLIP_TOP_BOTTOM):
    if canvas.rng.random() < 0.5:
      canvas.image.paste(canvas.image.transpose(flip))
  for most, limit in ((halves, frame // 2), (fulls, frame)):
    for _ in range(canvas.whole(0, most)):
      sides = canvas.whole(0, limit - 1), canvas.whole(0, limit - 1)
      x, y = (canvas.whole(-(s // 2), frame - s + s // 2) for s in sides)
      canvas.box(x, y, *sides)


def _boxes(canvas: Canvas) -> None:
  for _ in range(count := canvas.whole(1, 3)):
    canvas.box(*_random_box(canvas, 0.02, 0.4 / count))


def _scratches(canvas: Canvas) -> None:
  """Long, thin, gently bent lines: scratches, hairs and wires."""
  for _ in range(canvas.whole(1, 12)):
    points, angle = [canvas.anywhere()], canvas.between(0, math.tau)
    for _ in range(canvas.whole(2, 8)):
      angle += canvas.between(-0.4, 0.4)
      points.append(canvas.step(points[-1], canvas.between(10, 40), angle))
    canvas.stroke(points, 2 ** canvas.between(0, 3))


_font = functools.cache(ImageFont.load_default)


def _text(canvas: Canvas) -> None:
  """Lines of random letters: captions, date stamps and watermarks."""
  letters = list(string.ascii_letters + string.digits + 8 * " ")
  for _ in range(canvas.whole(1, 4)):
    height = max(round(canvas.between(0.05, 0.2) * canvas.size), 6)
    words = "".join(canvas.rng.choice(letters, canvas.whole(3, 12)))
    corner = [round(canvas.between(-0.1, most) * canvas.size) for most in (0.6, 0.9)]
    canvas.pen.text((corner[0], corner[1]), words, 255, _font(height))


def _blobs(canvas: Canvas) -> None:
  """Compact lumps, from many specks of dust to a few small objects."""
  count = round(2 ** canvas.between(0, 4.5))
  for _ in range(count):
    middle, width = canvas.anywhere(), canvas.between(4, 12 + 60 / count)
    points = [
      canvas.step(middle, canvas.between(0, 0.7 * width), canvas.between(0, math.tau))
      for _ in range(3)
    ]
    canvas.stroke(points, width)


def _border(canvas: Canvas) -> None:
  """Strips along all or part of one or two sides."""
  for _ in range(canvas.whole(1, 2)):
    depth, length = canvas.between(6, 80), min(canvas.between(64, 384), 256)
    across, along = canvas.whole(0, 1) * (256 - depth), canvas.between(0, 256 - length)
    if canvas.rng.random() < 0.5:
      canvas.box(across, along, depth, length)
    else:
      canvas.box(along, across, length, depth)


# Percent of the masks of `mixed`.
_MIXTURE = {
  "center": 5,
  "boxes": 10,
  "ratio-5-60": 15,
  "lama-thin": 12,
  "lama-medium": 8,
  "lama-training": 10,
  "mat-small": 5,
  "mat-large": 7,
  "scratches": 8,
  "text": 6,
  "blobs": 9,
  "border": 5,
}
_DECK = [name for name, percent in _MIXTURE.items() for _ in range(percent)]


def _mixed(canvas: Canvas) -> None:
  _painter(_DECK[canvas.whole(0, len(_DECK) - 1)])(canvas)


PROTOCOLS: dict[str, Painter] = {
  "center": _center,
  "center-96": functools.partial(_center, side=96),
  "transinpaint": _transinpaint,
  "mmt": _mmt,
  "lama-thin": functools.partial(_lama, settings=_THIN),
  "lama-medium": functools.partial(_lama, settings=_MEDIUM),
  "lama-thick": functools.partial(_lama, settings=_THICK),
  "lama-training": functools.partial(_lama, settings=_LAMA_TRAINING),
  "mat-small": functools.partial(_mat, settings=((1, 1, 2), (2, 1, 3))),
  "mat-large": functools.partial(_mat, settings=((3, 1, 7), (4, 2, 8))),
  "boxes": _boxes,
  "scratches": _scratches,
  "text": _text,
  "blobs": _blobs,
  "border": _border,
  "mixed": _mixed,
}
_BUCKET = re.compile(r"ratio-([0-9]+)-([0-9]+)")


def _is_named(protocol: str) -> bool:
  return protocol in PROTOCOLS or _BUCKET.fullmatch(protocol) is not None


def _painter(protocol: str) -> Painter:
  if not (bucket := _BUCKET.fullmatch(protocol)):
    return PROTOCOLS[protocol]
  low, high = map(int, bucket.groups())
  if not low < high <= 90:
    raise errors.InputError(f"{protocol}: ratio-LOW-HIGH needs LOW < HIGH <= 90")
  return functools.partial(_ratio, low=low, high=high)


@functools.cache
def _mask_files(folder: str) -> list[Path]:
  root = Path(folder).expanduser()
  if not folder or not root.is_dir():
    raise errors.InputError(
      f"unknown mask protocol {folder!r}: give a folder of masks, ratio-LOW-HIGH "
      f"(such as ratio-30-40) or one of {', '.join(PROTOCOLS)}"
    )
  found = sorted(
    path
    for path in root.rglob("[!.]*")
    if path.suffix.lower() in files.SUFFIXES and path.is_file()
  )
  if not found:
    raise errors.InputError(f"the mask folder {folder} holds no images")
  return found


def _read(path: Path, size: int) -> Bool[np.ndarray, "s s"]:
  """Resized by nearest neighbour, as the papers do: that keeps the hole's area."""
  mask = Image.fromarray(holes.read_hole(path))
  return np.array(mask.resize((size, size), Image.Resampling.NEAREST))


def draw(protocol: str, size: int, rng: np.random.Generator) -> Bool[np.ndarray, "s s"]:
  """One mask, true in the hole. `protocol` is a name or a folder of mask files."""
  if not MIN_SIZE <= size <= MAX_SIZE:
    raise errors.InputError(f"masks are {MIN_SIZE} to {MAX_SIZE} px a side, not {size}")
  if not _is_named(protocol):
    paths = _mask_files(protocol)
    return _read(paths[rng.integers(len(paths))], size)
  paint = _painter(protocol)
  while True:
    paint(canvas := Canvas(size, rng))
    hole = canvas.hole()
    if 0 < np.count_nonzero(hole) < hole.size:
      return hole


def numbered(
  protocol: str, size: int, seed: int, index: int
) -> Bool[np.ndarray, "s s"]:
  """The mask that evaluation gives image `index`, and `inpaint-jax masks` writes.

  A folder's files are taken in a seeded order, each once before any comes again.
  """
  if seed < 0:
    raise errors.InputError(f"the seed must not be negative, but is {seed}")
  if _is_named(protocol) or not MIN_SIZE <= size <= MAX_SIZE:
    rng = np.random.default_rng([seed, zlib.crc32(protocol.encode()), index])
    return draw(protocol, size, rng)
  paths = _mask_files(protocol)
  order = np.random.default_rng(seed).permutation(len(paths))
  return _read(paths[order[index % len(paths)]], size)


def check(protocol: str, size: int = 256) -> None:
  """Raises `InputError` unless the protocol gives masks of this size."""
  numbered(protocol, size, 0, 0)
