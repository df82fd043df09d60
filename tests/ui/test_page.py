"""The page, in headless Chromium."""

import shutil
import threading

import numpy as np
import pytest
from PIL import Image
from skimage import data

pytest.importorskip("flask")
playwright = pytest.importorskip("playwright.sync_api")

from inpaint_jax.ui import server  # noqa: E402

BROWSER = next(
  filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))),
  None,
)
pytestmark = pytest.mark.skipif(BROWSER is None, reason="needs Chromium on the PATH")


@pytest.fixture
def page(inpainter):
  """Also checks that the page asked only its own server, and raised no error."""
  listening = server.listen(inpainter, 0)
  threading.Thread(target=listening.serve_forever, daemon=True).start()
  home, asked, errors = f"http://127.0.0.1:{listening.port}/", [], []
  with playwright.sync_playwright() as driver:
    page = driver.chromium.launch(executable_path=BROWSER).new_page()
    page.set_default_timeout(120_000)
    page.on("request", lambda request: asked.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(home)
    yield page
  listening.shutdown()
  assert all(url.startswith(home) for url in asked) and not errors


def download(page):
  with page.expect_download() as pending:
    page.click("#download")
  return np.array(Image.open(pending.value.path()))


def test_paint_fill_compare_sample_undo_and_download(page, tmp_path):
  (tmp_path / "notes.png").write_text("text")
  page.set_input_files("#file", tmp_path / "notes.png")
  page.wait_for_selector("#message.error:has-text('not an image')")

  photo, exif = data.coffee()[::2, ::2], Image.Exif()
  exif[0x0112] = 6
  path = tmp_path / "<i>cup.png"
  Image.fromarray(np.rot90(photo)).save(path, exif=exif)
  page.set_input_files("#file", path)
  page.wait_for_selector("#title:has-text('<i>cup.png')")
  box = page.locator("#stage").bounding_box()
  zoom = box["width"] / 300
  page.mouse.move(box["x"] + 100 * zoom, box["y"] + 60 * zoom)
  page.mouse.down()
  page.mouse.move(box["x"] + 200 * zoom, box["y"] + 60 * zoom, steps=5)
  page.mouse.up()
  page.click("#fill")

  page.click("#views :text('compare')")
  assert page.locator("#before").is_visible()
  page.click("#views :text('prior')")
  assert page.get_attribute("#after", "src").endswith("/prior")
  first = download(page)
  changed = (first != photo).any(2)
  y, x = np.mgrid[:200, :300] + 0.5
  outside = np.hypot(x - x.clip(100, 200), y - 60) - 20 / zoom
  assert changed[outside < -1].mean() > 0.99 and not changed[outside > 1].any()

  page.click("#next")
  page.wait_for_selector("#sample:has-text('2 of 2')")
  assert (download(page) != first).any()
  page.click("#previous")
  np.testing.assert_array_equal(download(page), first)
  page.click("#undo")
  np.testing.assert_array_equal(download(page), photo)
