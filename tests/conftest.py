"""Every test runs offline on the CPU, with two devices."""

import os
from pathlib import Path

import pytest

os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["JAX_NUM_CPU_DEVICES"] = "2"
os.environ["NO_GCE_CHECK"] = "true"

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def shared():
  """Reference photos and outputs that may not be published, beside the checkout."""
  folder = ROOT.parent / "shared"
  if not folder.is_dir():
    pytest.skip("needs the reference material in ../shared")
  return folder
