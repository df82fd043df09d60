"""What users have stored must open in every later release.

Each archive in `formats/` is a two-step work directory of `tiny_config.py`, with the
picture that its model gave. Never write one again: add one for each new format.
"""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest

from inpaint_jax import Inpainter, InputError
from inpaint_jax.storage import formats

ARCHIVES = sorted((Path(__file__).parent / "formats").glob("*.tar.xz"))


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name)
def stored(request, new_run):
  run = new_run(request.param.name.split("-")[0])
  with tarfile.open(request.param) as archive:
    archive.extractall(run.workdir, filter="data")
  return run


def test_the_current_format_has_an_archive_of_each_family():
  assert sum(f"-{formats.VERSION}." in path.name for path in ARCHIVES) == 2


@pytest.mark.parametrize("part", ["model", "."])
def test_a_stored_model_gives_its_picture(stored, part):
  then = np.load(stored.workdir / "picture.npz")
  inpainter = Inpainter.load(stored.workdir / part, precision="float32", top_k=1)
  now = inpainter(then["image"], then["hole"])
  assert np.abs(now.astype(int) - then["filled"]).max() <= 1


def test_a_stored_run_resumes(stored):
  before = stored.losses()
  assert stored() == 0
  assert set(before) < set(stored.losses())
  assert stored.scores()["step"] == 4


@pytest.mark.parametrize(
  ("change", "words"),
  [({"format_version": 99}, "format version 99"), ({"model": {}}, "not describe")],
)
def test_another_model_folder_is_refused_by_name(stored, change, words):
  path = stored.workdir / "model/model.json"
  path.write_text(json.dumps(json.loads(path.read_text()) | change))
  with pytest.raises(InputError, match=words):
    Inpainter.load(path.parent)
