"""Files of `torch.save`, in both of its formats.

PyTorch 2.16 wrote `zipped.pth` and `streamed.pth`; the first test lists their content.
"""

import os
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest

from inpaint_jax.errors import InputError
from inpaint_jax.frozen import pth

GRID = np.arange(12, dtype=np.float32).reshape(3, 4)
formats = pytest.mark.parametrize("name", ["zipped.pth", "streamed.pth"])


def write(path, content):
  """The frame of either format around a pickle."""
  if path.name == "zipped.pth":
    with zipfile.ZipFile(path, "w") as archive:
      archive.writestr("a/data.pkl", pickle.dumps(content))
  else:
    path.write_bytes(b"".join(map(pickle.dumps, (0, 0, 0, content, []))))
  return path


@formats
def test_tensors_keep_their_values_types_and_views(name):
  content = pth.read(Path(__file__).with_name(name))
  expected = {
    "parameter": GRID,
    "view": GRID.T[1:],
    "half": np.float16(GRID),
    "bfloat16": GRID,
    "count": np.int64(7),
  }
  assert content["step"] == 3 and content["net"].keys() == expected.keys()
  for key, array in expected.items():
    np.testing.assert_array_equal(content["net"][key], array, strict=True)


@formats
def test_a_file_cut_anywhere_is_called_damaged(name, tmp_path):
  whole, path = Path(__file__).with_name(name).read_bytes(), tmp_path / name
  for bad in (b"<html>", *(whole[:n] for n in range(len(whole)))):
    path.write_bytes(bad)
    with pytest.raises(InputError, match="damaged"):
      pth.read(path)


@formats
def test_pickled_code_is_not_run(name, tmp_path):
  class Code:
    def __reduce__(self):
      return os.mkdir, (str(tmp_path / "ran"),)

  assert pth.read(write(tmp_path / name, {"a": 1})) == {"a": 1}
  with pytest.raises(InputError, match="pickled code"):
    pth.read(write(tmp_path / name, {"a": Code()}))
  assert not (tmp_path / "ran").exists()


@formats
def test_a_file_without_names_is_refused(name, tmp_path):
  with pytest.raises(InputError, match="holds a list"):
    pth.read(write(tmp_path / name, [1]))


@pytest.mark.parametrize("kept", [0, 8])
def test_a_tensor_cannot_reach_past_its_storage(kept, tmp_path):
  with (
    zipfile.ZipFile(Path(__file__).with_name("zipped.pth")) as source,
    zipfile.ZipFile(tmp_path / "short.pth", "w") as short,
  ):
    for name in source.namelist():
      short.writestr(name, source.read(name)[: kept if name.endswith("/1") else None])
  with pytest.raises(InputError, match="damaged"):
    pth.read(tmp_path / "short.pth")
