"""Every test runs offline on the CPU, with two devices."""

import os
from pathlib import Path

import pytest

os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["JAX_NUM_CPU_DEVICES"] = "2"
os.environ["NO_GCE_CHECK"] = "true"

ROOT = Path(__file__).parent.parent
os.environ["JAX_COMPILATION_CACHE_DIR"] = str(ROOT / ".pytest_cache" / "compiled")
os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.2"


@pytest.fixture(scope="session")
def shared():
  """Reference photos and outputs that may not be published, beside the checkout."""
  folder = ROOT.parent / "shared"
  if not folder.is_dir():
    pytest.skip("needs the reference material in ../shared")
  return folder


def _model_folder(folder, name):
  from toys import random_variables, tiny

  from inpaint_jax.model import Model
  from inpaint_jax.storage import folders, formats

  section = tiny(name).model.to_dict()
  weights = formats.flatten(random_variables(Model.build(section)))
  folders.save_model(folder, folders.describe(section, {}), weights)
  return folder


@pytest.fixture(scope="session")
def tiny_mmt(tmp_path_factory):
  return _model_folder(tmp_path_factory.mktemp("mmt"), "mmt_celeba")


@pytest.fixture(scope="session")
def tiny_transinpaint(tmp_path_factory):
  return _model_folder(tmp_path_factory.mktemp("transinpaint"), "celeba")
