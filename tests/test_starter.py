"""The model that ships in the package."""

import shutil

import cv2
import jax
import numpy as np
from skimage import data

from inpaint_jax import Inpainter, masks, storage
from inpaint_jax.storage.folders import STARTER


def test_it_is_small_and_passes_the_strict_loader(tmp_path):
  assert sum(path.stat().length for path in STARTER.iterdir()) < 10e6
  copy = shutil.copytree(STARTER, tmp_path / "copy")
  np.testing.assert_equal(storage.read_model(copy), storage.read_model(None))


def test_its_activations_leave_room_for_fine_tuning():
  statistics = storage.read_model(None)[1]["generator"]["batch_stats"]
  assert max(np.abs(x).max() for x in jax.tree.leaves(statistics)) < 1e8


def test_it_beats_telea_on_photos_it_never_saw():
  inpainter, gains = Inpainter.load(), []
  for photo in (data.astronaut(), data.chelsea(), data.coffee()):
    photo = np.ascontiguousarray(photo[40:296, 100:356])
    for protocol in ("scratches", "lama-thin", "center"):
      hole = masks.numbered(protocol, 256, 0, len(gains))
      telea = cv2.inpaint(photo, hole.astype(np.uint8), 3, cv2.INPAINT_TELEA)
      gains.append(cv2.PSNR(inpainter(photo, hole), photo) - cv2.PSNR(telea, photo))
  assert np.mean(gains) > 0.5
