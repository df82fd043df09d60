import shutil

import huggingface_hub
import numpy as np
import pytest

from inpaint_jax import InputError, storage


def test_a_hub_name_is_downloaded_and_loaded(tiny_mmt, monkeypatch):
  def download(repository, allow_patterns):
    if repository != "owner/name":
      raise RuntimeError("404: no such repository\nand more")
    return str(tiny_mmt)

  monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
  np.testing.assert_equal(
    storage.read_model("hf://owner/name"), storage.read_model(tiny_mmt)
  )
  with pytest.raises(InputError, match=r"hf://owner/other: 404: no such repository$"):
    storage.read_model("hf://owner/other")


@pytest.mark.parametrize("name", ["model.json", "weights.safetensors"])
def test_a_cut_file_is_called_damaged(tiny_mmt, tmp_path, name):
  path = shutil.copytree(tiny_mmt, tmp_path / "model") / name
  path.write_bytes(path.read_bytes()[:-40])
  with pytest.raises(InputError, match=f"{name} is damaged"):
    storage.load_model(path.parent)


def test_another_models_weights_are_refused(tiny_mmt, tiny_transinpaint, tmp_path):
  folder = shutil.copytree(tiny_mmt, tmp_path / "model")
  shutil.copy(tiny_transinpaint / "weights.safetensors", folder)
  with pytest.raises(InputError, match=r"lacks generator\."):
    storage.load_model(folder)
