"""`inpaint-jax label`."""

import sys

import numpy as np
import pytest
from PIL import Image

from inpaint_jax import cli
from inpaint_jax.data import segmenter
from inpaint_jax.errors import InputError


def label(*arguments):
  return cli.main(["label", *map(str, arguments)])


@pytest.fixture
def by_red(monkeypatch):
  """A segmenter whose class is the red channel: the number of a `photo`."""
  model = segmenter.Segmenter(list("abcdefghij"), lambda pixels: pixels[..., 0])
  monkeypatch.setattr(segmenter, "load", lambda _: model)


@pytest.mark.parametrize(
  ("inside", "source", "output", "data"),
  [
    ("in", "in", "out", "out"),
    ("in/images", "in", "in", "in"),
    ("in/images", "in/images", "in", "in"),
    ("in/images", "in/images", "in/labels", "in"),
  ],
)
def test_the_output_trains(
  by_red, tmp_path, photo, load, train, held_out, numbers, inside, source, output, data
):
  for name in ("a.png", "a.jpg", "deep/b.c.JPG", "d.png"):
    photo(tmp_path / inside / name)
  assert label(tmp_path / source, "-o", tmp_path / output) == 0
  labelled = load(tmp_path / data, classes=10)
  batches = train(labelled), held_out(labelled)
  assert all((batch["label"] == batch["image"][..., 0]).all() for batch in batches)
  assert numbers(batches[0]) | numbers(batches[1]) == {1, 2, 3, 4}


def test_a_split_is_kept_and_a_second_run_resumes(
  by_red, tmp_path, photo, load, train, held_out, numbers, capsys
):
  photo(tmp_path / "in/data_256/a/1.jpg")
  photo(tmp_path / "in/val_256/2.jpg")
  label(tmp_path / "in", "-o", tmp_path / "out")
  photo(tmp_path / "in/data_256/a/3.jpg")
  (tmp_path / "in/data_256/broken.jpg").touch()
  label(tmp_path / "in", "-o", tmp_path / "out")
  out, err = capsys.readouterr()
  assert "1 model-labelled, 2 already done, 1 skipped" in out and "broken.jpg" in err
  assert "--config.model.mmt.classes=10" in out
  data = load(tmp_path / "out", classes=10)
  assert (numbers(train(data)), numbers(held_out(data))) == ({1, 3}, {2})


def test_nothing_is_overwritten_or_mixed(by_red, tmp_path, photo, capsys):
  photo(tmp_path / "in/a.png")
  photo(tmp_path / "other/a.png")
  photo(tmp_path / "own/labels/a.png")
  label(tmp_path / "in", "-o", tmp_path / "out")
  before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
  for source, output, options, message in [
    ("in", "own", [], "did not make"),
    ("in", "out", ["--segmenter", "another"], "did not make"),
    ("in", "in/sub", [], "inside the photo folder"),
    ("other", "out", [], "another photo"),
  ]:
    with pytest.raises(SystemExit):
      label(tmp_path / source, "-o", tmp_path / output, *options)
    assert message in capsys.readouterr().err
  assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_without_the_extra_it_says_what_to_install(monkeypatch):
  monkeypatch.setitem(sys.modules, "torch", None)
  with pytest.raises(InputError, match=r"\[label\]"):
    segmenter.load("any")


@pytest.mark.slow
def test_a_tiny_deeplab_labels_the_whole_photo(tmp_path, save):
  """The default's architecture and preprocessing, with seeded weights."""
  torch = pytest.importorskip("torch")
  transformers = pytest.importorskip("transformers")
  torch.manual_seed(0)
  config = transformers.MobileNetV2Config(
    depth_multiplier=0.35, output_stride=8, num_labels=5, initializer_range=0.2
  )
  model = transformers.MobileNetV2ForSemanticSegmentation(config).eval()
  model.save_pretrained(tmp_path / "model")
  transformers.MobileNetV2ImageProcessor(
    size={"shortest_edge": 512}, crop_size={"height": 300, "width": 300}
  ).save_pretrained(tmp_path / "model")
  rng = np.random.default_rng(0)
  pixels = rng.integers(0, 256, (4, 4, 3), np.uint8).repeat(128, 0).repeat(128, 1)
  save(tmp_path / "in/square.png", pixels)
  save(tmp_path / "in/wide.png", pixels[::4].repeat(2, 1))
  label(tmp_path / "in", "-o", tmp_path / "out", "--segmenter", tmp_path / "model")

  with torch.no_grad():
    logits = model(torch.tensor(pixels).permute(2, 0, 1)[None] / 127.5 - 1).logits
  expected = torch.nn.functional.interpolate(logits, 512, mode="bilinear")[0].argmax(0)
  expected = expected.numpy()
  assert np.bincount(expected.ravel()).max() < 0.95 * expected.size
  square, wide = (
    np.array(Image.open(tmp_path / f"out/labels/{name}.png"))
    for name in ("square", "wide")
  )
  assert (square == expected).mean() > 0.999
  assert wide.shape == (128, 1024) and (wide[:, ::2] == expected[::4]).mean() > 0.95

  transformers.MobileNetV2Model(config).save_pretrained(tmp_path / "model")
  with pytest.raises(InputError, match="lacks the weights"):
    segmenter.load(str(tmp_path / "model"))
  with pytest.raises(InputError, match="cannot load the segmenter"):
    segmenter.load(str(tmp_path / "in"))
