"""Whole runs of `python -m inpaint_jax.main`, and what they do with bad input."""

import json
import shutil

import numpy as np
import pytest

from inpaint_jax import Inpainter, storage
from inpaint_jax.storage import formats


@pytest.fixture
def copy(finished, new_run):
  run = new_run()
  shutil.copytree(finished.workdir, run.workdir)
  return run


def snapshot(folder):
  return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def only_error(capsys):
  (line,) = capsys.readouterr().err.splitlines()
  assert line.startswith("error: ")
  return line


def test_one_command_trains_both_stages_then_restores_and_fills(new_run):
  run = new_run("celeba", steps=1, **{"generator.weights.adversarial": 0})
  assert run() == 0
  assert [row[:2] for row in run.losses()] == [("prior", 1), ("texture", 1)]
  for pattern in ("config.json", "samples/prior_*.png", "tensorboard/texture/events*"):
    assert list(run.workdir.glob(pattern)), pattern
  trained = run.scores()
  assert (trained["count"], trained["step"], trained["process_count"]) == (4, 1, 1)

  shutil.rmtree(run.workdir / "model")
  (run.workdir / "eval.json").unlink()
  assert run("--mode=eval") == 0
  assert run.scores() == trained
  image, hole = np.full((32, 32, 3), 9, np.uint8), np.tri(32, k=-12, dtype=bool)
  assert (Inpainter.load(run.workdir)(image, hole)[hole] != 9).any()


def test_a_damaged_checkpoint_gives_way_loudly_and_the_run_ends_alike(
  copy, finished, capsys
):
  largest = max(snapshot(copy.workdir / "mmt/4").items(), key=lambda x: len(x[1]))[0]
  largest.write_bytes(largest.read_bytes()[:100])
  assert copy() == 0
  messages = capsys.readouterr().err
  assert "mmt/4 is damaged" in messages
  assert "restored step 2" in messages
  assert copy.losses() == finished.losses()
  np.testing.assert_equal(copy.weights(), finished.weights())


def test_a_run_never_starts_again_silently(copy, capsys):
  for index in copy.workdir.glob("mmt/*/index"):
    shutil.rmtree(index)
  assert copy() == 1
  assert "every checkpoint" in capsys.readouterr().err
  shutil.rmtree(copy.workdir / "mmt")
  assert copy() == 1
  assert "holds a model but no checkpoints" in only_error(capsys)


def test_a_newer_checkpoint_is_refused_by_name(copy, capsys):
  path = copy.workdir / "mmt/4/index/metadata"
  index = json.loads(path.read_text())
  index["description"]["format_version"] = 99
  path.write_text(json.dumps(index))
  assert copy() == 1
  assert "format version 99" in only_error(capsys)


def test_init_from_takes_the_architecture_and_the_weights(finished, new_run):
  run = new_run("mmt_celeba", **{"generator.adam.rate": 0})
  folder = finished.workdir / "model"
  assert run(init_from=folder, steps=1) == 0
  for name, array in finished.weights().items():
    assert "batch_stats" in name or np.array_equal(run.weights()[name], array)


def test_a_model_folder_is_scored_like_its_run(finished, new_run):
  run = new_run()
  assert run("--mode=eval", init_from=finished.workdir / "model") == 0
  assert run.scores()["psnr"] == finished.scores()["psnr"]


def test_steps_that_are_not_finite_stop_the_run_and_are_never_saved(
  finished, new_run, tmp_path, capsys
):
  description, variables = storage.read_model(finished.workdir / "model")
  weights = formats.flatten(variables)
  weights["generator.params.encoder_0.kernel"] += 1e38  # Its output overflows.
  storage.save_model(tmp_path / "huge", description, weights)
  run = new_run()
  assert run(init_from=tmp_path / "huge", max_skipped=3) == 1
  assert "3 steps in a row were not finite" in capsys.readouterr().err
  assert [row["skipped"] for row in run.rows()] == [1, 2, 3]
  saved = formats.flatten(storage.read_model(run.workdir)[1])
  np.testing.assert_equal(saved, weights)


@pytest.mark.parametrize(
  ("flag", "words"),
  [
    ("--config.data.path=/no/such/folder", "/no/such/folder"),
    ("--config.data.path={empty}", "no photos"),
    ("--config.stepz=3", "stepz"),
    ("--config.model.mmt.dept=3", "dept"),
    ("--config.steps=many", "steps"),
    ("--config.steps=0", "steps is 0"),
    ("--config.batch_size=3", "does not divide over 2 devices"),
    ("--config.precision=half", "precision"),
    ("--config.model.size=48", "multiple"),
    ("--config.model.mmt.depth=2", "model.mmt.depth was 1 and is now 2"),
    ("--config.init_from={empty}", "neither a model folder"),
    ("--mode=test", "mode"),
  ],
)
def test_bad_input_gets_one_line_and_changes_nothing(
  flag, words, finished, tmp_path, capsys
):
  from inpaint_jax import main

  before, flag = snapshot(finished.workdir), flag.format(empty=tmp_path)
  name = flag.partition("=")[0] + "="
  others = [a for a in finished.arguments() if not a.startswith(name)]
  with pytest.raises(SystemExit, match="1"):
    main.main([*others, flag])
  assert words in only_error(capsys)
  assert snapshot(finished.workdir) == before


def test_missing_labels_name_the_command_that_makes_them(new_run, photos, capsys):
  run = new_run("mmt_celeba")
  shutil.copytree(photos / "train/images", run.workdir.parent / "plain")
  assert run(data__path=run.workdir.parent / "plain") == 1
  assert "inpaint-jax label" in only_error(capsys)
  assert not run.workdir.exists()


@pytest.mark.slow
def test_a_profile_is_captured_and_scores_are_logged_on_the_way(new_run):
  run = new_run()
  assert run(profile_step=2, eval_every=2) == 0
  assert list(run.workdir.glob("tensorboard/mmt/plugins/profile/*/*.xplane.pb"))
  assert [row["step"] for row in run.rows() if "eval_psnr" in row] == [2]
