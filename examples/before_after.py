"""Damages three of scikit-image's photos, fills them, and writes one picture."""

import argparse

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps
from skimage import data

from inpaint_jax import Inpainter, pictures

SIDE = 256


def damage() -> list[np.ndarray]:
  """A caption, scratches, and a brush over two towers."""
  masks = [Image.new("1", (SIDE, SIDE)) for _ in range(3)]
  caption, scratches, brush = map(ImageDraw.Draw, masks)
  font = ImageFont.load_default(44)
  caption.text((14, 14), "Chelsea\n\n\n12 06 1999", 1, font, stroke_width=1)
  for line in [(0, 40, 250, 130), (30, 250, 200, 5), (120, 0, 150, 255)]:
    scratches.line(line, 1, 7)
  brush.rounded_rectangle((28, 62, 72, 256), 10, 1)
  brush.rounded_rectangle((188, 62, 226, 256), 10, 1)
  return [np.asarray(mask) for mask in masks]


def main() -> None:
  parser = argparse.ArgumentParser(description=__doc__)
  parser.add_argument("output")
  parser.add_argument("--model", help="default: the starter")
  args = parser.parse_args()
  inpainter, before, after = Inpainter.load(args.model), [], []
  photos = data.chelsea(), data.coffee(), data.rocket()
  for pixels, hole in zip(photos, damage(), strict=True):
    photo = np.asarray(ImageOps.fit(Image.fromarray(pixels), (SIDE, SIDE)))
    before.append(np.where(hole[..., None], np.uint8(255), photo))
    after.append(inpainter(photo, hole))
  Image.fromarray(pictures.grid([before, after])).save(args.output)
  print(f"Wrote {args.output}")


if __name__ == "__main__":
  main()
