import subprocess
import sys

import numpy as np
import pytest
from skimage import data

from inpaint_jax import Inpainter, cli

RUN = """
import pathlib, sys
import jax, numpy as np

exported = jax.export.deserialize(bytearray(pathlib.Path("fill.bin").read_bytes()))
assert exported.platforms == ("cpu", "cuda", "tpu")
filled = exported.call(np.load("image.npy"), np.load("hole.npy"), np.uint32(7))
np.save("out.npy", filled)
assert not {"inpaint_jax", "flax"} & set(sys.modules)
"""


@pytest.mark.parametrize(
  "name", [pytest.param("tiny_mmt", marks=pytest.mark.slow), "tiny_transinpaint"]
)
def test_the_artifact_matches_the_live_model_without_this_package(
  name, request, tmp_path
):
  model = request.getfixturevalue(name)
  image, hole = data.astronaut()[::16, ::16], np.tri(32, k=-8, dtype=bool)
  np.save(tmp_path / "image.npy", [image, image])
  np.save(tmp_path / "hole.npy", [hole, hole])
  words = ["export", "--model", str(model), "-o", str(tmp_path / "fill.bin")]
  assert cli.main([*words, "--batch-size", "2"]) == 0
  subprocess.run([sys.executable, "-c", RUN], cwd=tmp_path, check=True)

  live = Inpainter.load(model, precision="float32").samples(image, hole, 2, seed=7)
  np.testing.assert_allclose(np.load(tmp_path / "out.npy"), live, atol=1)
  assert (live[0][hole] != image[hole]).mean() > 0.9
  with pytest.raises(SystemExit):
    cli.main(words)
