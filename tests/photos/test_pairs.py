from inpaint_jax.photos import pairs


def paired(root, names, images, masks=None):
  for name in names.split():
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    (root / name).touch()
  found, faults = pairs.pair(root / images, masks and root / masks, [root / "in/out"])
  return {p.name: (p.image.name, p.mask and p.mask.name) for p in found}, faults


def test_two_folders_pair_by_stem_at_any_depth(tmp_path):
  names = "in/a.1.JPG in/x/b.png in/c.png in/._a.jpg in/notes.txt in/out/a.png"
  found, faults = paired(
    tmp_path, f"{names} in/m/a.1.png in/m/x/b_mask.png", "in", "in/m"
  )
  assert found == {"a.1": ("a.1.JPG", "a.1.png"), "x/b": ("b.png", "b_mask.png")}
  assert len(faults) == 1 and "c.png: no mask" in faults[0]


def test_lama_names_in_one_folder(tmp_path):
  names = "a.png a_mask001.png a_mask002.png ski_mask.jpg ski_mask_mask000.png c.png"
  assert paired(tmp_path, names, ".") == (
    {
      "a_mask001": ("a.png", "a_mask001.png"),
      "a_mask002": ("a.png", "a_mask002.png"),
      "ski_mask": ("ski_mask.jpg", "ski_mask_mask000.png"),
      "c": ("c.png", None),
    },
    [],
  )


def test_one_mask_serves_all_and_is_not_itself_a_photo(tmp_path):
  found, _ = paired(tmp_path, "in/a.png in/b.png in/logo.png", "in", "in/logo.png")
  assert found == {"a": ("a.png", "logo.png"), "b": ("b.png", "logo.png")}


def test_photos_that_share_a_stem_are_reported(tmp_path):
  found, faults = paired(tmp_path, "in/a.png in/a.jpg in/b.png m.png", "in", "m.png")
  assert list(found) == ["b"] and "share a name" in faults[0]
