"""`inpaint-jax fill`: what it writes, what it refuses and what it leaves alone."""

import importlib.util
import json
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage import data

from inpaint_jax import Inpainter, cli
from inpaint_jax.commands import fill as command

PHOTO = data.astronaut()[:240:6, :300:6]
HOLE = np.zeros((40, 50), bool)
HOLE[10:20, 15:30] = True


@pytest.fixture(scope="module")
def loaded():
  return {}


@pytest.fixture
def fill(tiny_mmt, loaded, tmp_path, monkeypatch, capsys):
  """Runs the command beside a.png and m.png, compiling each model once."""

  def load(args):
    if args.model not in loaded:
      loaded[args.model] = Inpainter.load(args.model)
    return loaded[args.model]

  def run(*words):
    try:
      status = cli.main(["fill", "--model", str(tiny_mmt), *map(str, words)])
    except SystemExit as stop:
      status = stop.code
    return status, capsys.readouterr().err

  monkeypatch.setattr(command, "load_model", load)
  monkeypatch.chdir(tmp_path)
  put(PHOTO, "a.png")
  put(HOLE, "m.png")
  return run


def put(pixels, *names):
  for name in names:
    Path(name).parent.mkdir(exist_ok=True)
    Image.fromarray(pixels).save(name)


def contents(folder="."):
  found = (path for path in Path(folder).rglob("*") if path.is_file())
  return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}


def test_the_command_and_python_give_one_picture(fill, loaded, tiny_mmt):
  put(~HOLE, "black.png")
  assert fill("a.png", "black.png", "-o", "new/b.png", "--invert", "--dilate", 2) == (
    0,
    "",
  )
  expected = loaded[str(tiny_mmt)](PHOTO, HOLE, dilate=2)
  np.testing.assert_array_equal(Image.open("new/b.png"), expected)
  assert (expected[8, 20] != PHOTO[8, 20]).any() and (expected[7] == PHOTO[7]).all()


@pytest.mark.parametrize(
  ("words", "message"),
  [
    ("a.png m.png -o a.png", "--overwrite"),
    ("a.png m.png -o m.png --overwrite", "also an input"),
    ("a.png m.png -o b.gif", "must end in"),
    ("a.png m.png -o b.png --format jpg", "does not match"),
    ("a.png m.png -o a.png/b.png", "cannot be written"),
    ("a.png -o b.png", "a.png: no mask"),
    ("gone.png m.png -o b.png", "gone.png: no such"),
    ("a.png gone.png -o b.png", "gone.png: no such"),
    ("empty m.png -o out", "no pairs"),
    (". m.png -o a.png", "need a folder"),
    (". m.png -o out --model gone", "gone"),
    ("a.png m.png -o b.png --samples 0", "from 1 to"),
  ],
)
def test_a_fault_is_one_line_and_touches_nothing(fill, words, message):
  Path("empty").mkdir()
  before = contents()
  status, error = fill(*words.split())
  assert status and message in error and error.count("\n") == 1
  assert contents() == before


def test_overwrite_allows_filling_in_place(fill):
  assert fill("a.png", "m.png", "-o", "a.png", "--overwrite") == (0, "")
  np.testing.assert_array_equal((np.array(Image.open("a.png")) != PHOTO).any(2), HOLE)


def test_a_bad_file_is_reported_and_the_rest_go_on(fill):
  put(PHOTO, "in/1.jpg", "in/3.webp", "in/deep/4.tif", "in/lonely.png")
  put(HOLE, "masks/1.png", "masks/2.png", "masks/3_mask001.png", "masks/deep/4.png")
  Path("in/2.png").write_text("not found")
  status, error = fill("in", "masks", "-o", "in/out", "--format", "jpg")
  assert status == 1 and error.count("\n") == 2
  assert "2.png: cannot be read" in error and "lonely.png: no mask" in error
  assert sorted(contents("in/out")) == ["1.jpg", "3.jpg", "deep/4.jpg"]


def test_two_inputs_never_land_on_one_output(fill):
  put(PHOTO, "in/x.png", "in/x.jpg", "in/É.png", "in/é.jpg", "in/y.png")
  status, error = fill("in", "m.png", "-o", "out", "--overwrite")
  assert status == 1 and "share a name" in error and "another photo's output" in error
  assert list(contents("out")) == ["y.png"]


def test_samples_differ_and_the_prior_is_saved(fill, tiny_transinpaint):
  options = ["--model", tiny_transinpaint, "--samples", 2, "--extras"]
  assert fill("a.png", "m.png", "-o", "out/b.png", *options) == (0, "")
  out = contents("out")
  assert (
    out["b_1.png"] != out["b_2.png"] and out["b_1_prior.png"] != out["b_2_prior.png"]
  )


def test_a_model_with_one_fill_says_so_and_saves_edges_and_segmentation(fill):
  status, error = fill("a.png", "m.png", "-o", "out", "--samples", 3, "--extras")
  assert status == 0 and "one fill" in error
  assert sorted(contents("out")) == ["a.png", "a_edges.png", "a_segmentation.png"]
  assert Image.open("out/a_edges.png").size == (50, 40)


def test_a_bad_file_is_refused_before_jax_is_imported(tmp_path):
  (tmp_path / "a.png").touch()
  script = """
import sys
from inpaint_jax import cli
assert cli.main(["fill", "a.png", "-o", "b.png"]) == 1 and "jax" not in sys.modules
"""
  assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 0


def test_the_awkward_cases(fill, shared, tmp_path):
  spec = importlib.util.spec_from_file_location("check", shared / "cases/check.py")
  check = importlib.util.module_from_spec(spec)
  spec.loader.exec_module(check)

  def in_this_process(words, **_):
    status, error = fill(*words[2:])
    return types.SimpleNamespace(returncode=status, stderr=error)

  check.subprocess = types.SimpleNamespace(run=in_this_process)
  faults = {
    case["name"]: check.fault(
      case, shared / "cases" / case["name"], tmp_path / f"{i}.png", []
    )
    for i, case in enumerate(json.loads((shared / "cases/cases.json").read_text()))
  }
  assert faults and not {name: why for name, why in faults.items() if why}
