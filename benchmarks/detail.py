"""What the detail step gains over plain enlarging, on large photos.

python -m benchmarks.detail PHOTO ... [--picture FILE]
"""

import argparse
from unittest import mock

import jax
import numpy as np
from PIL import Image

from inpaint_jax import Inpainter, pictures, runtime
from inpaint_jax.frozen import lpips
from inpaint_jax.photos import detail, files

CROP = 384


def crops(inpainter: Inpainter, photo: np.ndarray) -> list[np.ndarray]:
  """Plain, detailed and true, at full size, across the left rim of a square hole."""
  height, width, _ = photo.shape
  side, y, x = min(height, width) // 4, height // 2, width // 4
  hole = np.zeros((height, width), bool)
  hole[y : y + side, x : x + side] = True
  with mock.patch.object(detail, "_STRENGTH", 0):
    plain = inpainter(photo, hole)
  top, left = y + (side - CROP) // 2, x - CROP // 8
  whole = plain, inpainter(photo, hole), photo
  return [pixels[top : top + CROP, left : left + CROP].copy() for pixels in whole]


def main() -> None:
  parser = argparse.ArgumentParser(description=__doc__)
  parser.add_argument("photos", nargs="+")
  parser.add_argument("--picture", help="where to draw the crops")
  args = parser.parse_args()
  inpainter, weights = Inpainter.load(), jax.device_put(lpips.load())
  distance = runtime.jit(lpips.distance)
  rows, scores = [crops(inpainter, files.read_rgb(path)) for path in args.photos], []
  for path, row in zip(args.photos, rows, strict=True):
    *fills, truth = (pictures.from_uint8(crop[None]) for crop in row)
    scores.append([distance(weights, fill, truth).item() for fill in fills])
    print("{:.3f} {:.3f}".format(*scores[-1]), path)
  print("mean LPIPS: plain {:.3f}, with detail {:.3f}".format(*np.mean(scores, 0)))
  if args.picture:
    Image.fromarray(pictures.grid(rows)).save(args.picture)


if __name__ == "__main__":
  main()
