"""`inpaint-jax score` on folders as people have them."""

import json
import os
import shutil

import numpy as np
import pytest
from PIL import Image
from skimage import data
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from inpaint_jax import cli, runtime
from inpaint_jax.frozen import hub, inception, lpips

pytestmark = pytest.mark.usefixtures("empty_cache")


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
  monkeypatch.setattr(runtime, "cache_dir", lambda: tmp_path / "cache")
  monkeypatch.setattr(runtime, "enable_compile_cache", lambda: None)


def save(path, pixels):
  path.parent.mkdir(parents=True, exist_ok=True)
  Image.fromarray(pixels).save(path)


def case(i, size=32):
  truth = data.astronaut()[40 * i :, 200:][:size, :size]
  hole = np.zeros((size, size), bool)
  hole[: 2 + 4 * i] = True
  return truth, np.where(hole[..., None], np.uint8(128), truth), hole


@pytest.fixture
def root(tmp_path):
  for i in range(5):
    for folder, pixels in zip(("truth", "filled", "masks"), case(i), strict=True):
      save(tmp_path / folder / f"{i}.png", pixels)
  return tmp_path


def score(root, *options, masks="masks"):
  """The exit status and the report, which must be strict JSON."""
  arguments = [f"--{name}={root / name}" for name in ("truth", "filled")]
  arguments += [f"--masks={root / masks}"] if masks else []
  output = root / "out" / "scores.json"
  try:
    status = cli.main(["score", *arguments, f"--json={output}", *options])
  except SystemExit as stop:
    return stop.code, None
  return status, json.loads(output.read_text(), parse_constant=pytest.fail)


def test_the_report_is_whole(root, capsys):
  status, report = score(root)
  expected = [peak_signal_noise_ratio(*case(i)[:2]) for i in range(5)]
  assert (status, report["count"]) == (0, 5)
  assert report["psnr"] == pytest.approx(np.mean(expected), abs=1e-4)
  assert list(report["by_hole_ratio"]) == ["0-10", "10-20", "30-40", "40-50", "50-60"]
  assert report["by_hole_ratio"]["10-20"]["psnr"] == pytest.approx(
    expected[1], abs=1e-4
  )
  assert "Gaussian" in report["protocol"]["metrics"]["ssim"]
  printed = capsys.readouterr().out
  assert printed == (root / "out/scores.md").read_text()
  assert f"{report['psnr']:.2f} ± " in printed
  for name in ("by_ratio", "examples"):
    assert np.ptp(Image.open(root / f"out/scores_{name}.png")) > 200

  assert score(root, masks=None)[1]["psnr"] == report["psnr"]
  assert not (root / "out/scores_by_ratio.png").exists()


def test_batch_size_changes_no_score(root):
  first, *others = (score(root, f"--batch-size={n}")[1] for n in (1, 2, 3, 64))
  for other in others:
    for name in ("count", "psnr", "ssim", "l1"):
      assert other[name] == pytest.approx(first[name], rel=1e-6)


def test_identical_folders_give_finite_scores(root):
  shutil.copytree(root / "truth", root / "filled", dirs_exist_ok=True)
  status, report = score(root)
  assert (status, report["psnr"], report["identical"]) == (0, 100, 5)
  assert report["ssim"] == 1


def test_every_file_left_out_is_named_and_the_rest_are_scored(root, capsys):
  (root / "filled/0.png").rename(root / "filled/stray.png")
  (root / "filled/1.png").write_bytes(b"not a picture")
  save(root / "filled/2.png", case(2, size=24)[1])
  (root / "masks/3.png").unlink()
  status, report = score(root)
  assert (status, report["count"]) == (1, 1)
  lines = capsys.readouterr().err.splitlines()
  assert lines == [f"error: {fault}" for fault in report["left_out"]]
  for name in ("truth/0", "filled/stray", "filled/1", "filled/2", "filled/3"):
    assert sum(line.startswith(f"error: {root / name}.png") for line in lines) == 1


def test_mixed_sizes_formats_and_subfolders(tmp_path):
  for name, size, suffix in (("thin/a", 32, "BMP"), ("wide/a", 40, "tif")):
    truth, filled, hole = case(1, size)
    save(tmp_path / f"truth/{name}.{suffix}", truth)
    save(tmp_path / f"filled/{name}.png", filled)
    save(tmp_path / f"masks/{name}.png", hole)
  status, report = score(tmp_path)
  assert (status, report["protocol"]["size"]) == (0, "mixed")
  original = {"gaussian_weights": True, "use_sample_covariance": False}
  for name, size in (("thin", 32), ("wide", 40)):
    pair, found = case(1, size)[:2], report["by_mask"][name]
    ssim = structural_similarity(*pair, channel_axis=-1, **original)
    assert found["psnr"] == pytest.approx(peak_signal_noise_ratio(*pair), abs=1e-4)
    assert found["ssim"] == pytest.approx(ssim, abs=1e-5)


def test_lamas_layout_with_several_masks_for_a_photo(tmp_path):
  truth = case(0)[0]
  save(tmp_path / "truth/x_crop000.png", truth)
  for i in range(2):
    hole = case(i)[2]
    save(tmp_path / f"truth/x_crop000_mask00{i}.png", hole)
    save(tmp_path / f"filled/x_crop000_mask00{i}.png", truth * ~hole[..., None])
  status, report = score(tmp_path, masks="truth")
  assert (status, list(report["by_hole_ratio"])) == (0, ["0-10", "10-20"])
  status, report = score(tmp_path, masks=None)
  assert (status, report["count"]) == (0, 2)


def test_inverted_masks_are_noticed(root, capsys):
  expected = score(root)[1]
  for i in range(5):
    save(root / f"masks/{i}.png", ~case(i)[2])
  assert score(root, "--composite") == (1, None)
  assert "--invert" in capsys.readouterr().err
  assert score(root, "--invert")[1]["by_hole_ratio"] == expected["by_hole_ratio"]


def test_changes_outside_the_hole_count_unless_composited(root, capsys):
  expected = score(root)[1]["psnr"]
  _, filled, hole = case(0)
  save(root / "filled/0.png", filled * hole[..., None])
  assert score(root)[1]["psnr"] < expected - 1
  assert "--composite" in capsys.readouterr().err
  assert score(root, "--composite")[1]["psnr"] == expected


@pytest.mark.parametrize("name", ["scores.json", "scores.md", "scores_examples.png"])
def test_a_file_that_is_no_report_is_never_replaced(root, name):
  (root / "out").mkdir()
  (root / "out" / name).write_text("{}")
  assert score(root) == (1, None)
  assert [path.read_text() for path in (root / "out").iterdir()] == ["{}"]


def test_an_output_that_is_no_plain_file_is_refused_before_scoring(root, capsys):
  os.mkfifo(root / "pipe")
  for path in (root / "pipe", root, root / "truth/0.png/scores.json"):
    assert score(root, f"--json={path}") == (1, None)
  assert not capsys.readouterr().out and (root / "pipe").is_fifo()


def test_names_stay_text_in_the_table_and_the_plot(root):
  name = r"_a|<b>$\oops$ 写真"
  (root / "masks").rename(root / name)
  assert list(score(root, masks=name)[1]["by_mask"]) == [name]
  assert r"| \_a\|\<b\>\$\\oops\$ 写真 |" in (root / "out/scores.md").read_text()


@pytest.mark.parametrize(
  "option, message",
  [
    ("--metrics=psnr,sharpness", "unknown metric 'sharpness'"),
    ("--metrics=,", "no metric"),
    ("--metrics=fid", "fid cannot be computed"),
    ("--metrics=lpips", "lpips cannot be computed"),
    ("--filled=nowhere", "nowhere: no such folder"),
    ("--masks=nowhere", "nowhere: no such file"),
    ("--batch-size=-1", "--batch-size"),
  ],
)
def test_bad_options_end_with_one_line(root, capsys, monkeypatch, option, message):
  for network in (inception, lpips):  # Out of reach, whatever this machine has.
    monkeypatch.setattr(network, "SOURCE", hub.Package("toy", "absent", "a.pth", "00"))
  assert score(root, option) == (1, None)
  (line,) = capsys.readouterr().err.splitlines()
  assert message in line and not (root / "out").exists()


def test_a_picture_smaller_than_the_window_is_named(root, capsys):
  for folder in ("truth", "filled"):
    save(root / folder / "0.png", case(0, size=10)[0])
  assert score(root)[0] == 1
  assert "10x10 px is too small for ssim" in capsys.readouterr().err


def test_network_metrics_grow_with_the_damage(root, monkeypatch):
  monkeypatch.setattr(lpips, "load", lambda *_: lpips.random(0))
  monkeypatch.setattr(inception, "load", lambda _: {})
  monkeypatch.setattr(inception, "features", lambda _, x: x[:, ::4].mean((2, 3)))
  options = "--metrics=LPIPS,fid,p-ids,uids", "--batch-size=6"
  report = score(root, *options)[1]
  by_ratio = report["by_hole_ratio"]
  assert 0 < by_ratio["0-10"]["lpips"] < by_ratio["50-60"]["lpips"]
  assert report["fid"] > 0.1 and "fid" not in by_ratio["0-10"]
  assert set(report["protocol"]["metric_weights_sha256"]) == {
    "lpips",
    "vgg16",
    "inception",
  }

  shutil.copytree(root / "truth", root / "filled", dirs_exist_ok=True)
  same = score(root, *options)[1]
  found = [same[name] for name in ("lpips", "fid", "pids", "uids")]
  assert found == pytest.approx([0, 0, 0, 0.5], abs=1e-6)
