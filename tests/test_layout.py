"""Imports run one way, and light commands stay light."""

import ast
import subprocess
import sys

import pytest
from toys import ROOT

# A module imports only from earlier layers, or from its own folder.
LAYERS = [
  "errors ops pictures sharding",
  "atomic borrowing defaults edges instances losses palette runtime sampling",
  "frozen hoisting nets photos",
  "masks model",
  "data",
  "storage",
  "evaluation import_mmt inpainter",
  "export training ui",
  "commands",
  "__init__ cli main",
]
LEVEL = {name: i for i, names in enumerate(LAYERS) for name in names.split()}


def imported(path):
  for node in ast.walk(ast.parse(path.read_text())):
    if isinstance(node, ast.ImportFrom) and node.module.startswith("inpaint_jax"):
      yield from node.module.split(".")[1:2] or (alias.name for alias in node.names)


def test_imports_run_one_way():
  upward = [
    f"{path} imports {other}"
    for path in (ROOT / "inpaint_jax").rglob("*.py")
    for own in [path.relative_to(ROOT).parts[1].removesuffix(".py")]
    for other in imported(path)
    if other != own and LEVEL[other] >= LEVEL[own]
  ]
  assert upward == []


@pytest.mark.parametrize(
  ("code", "absent"),
  [
    ("cli.main(['--help'])", "jax"),
    ("cli.main(['fill', '--seed=x'])", "jax"),
    ("main.main(['--help'])", "jax"),
    ("main.main(['--config=configs/celeba.py', '--config.stepz=1'])", "jax"),
    ("import inpaint_jax.inpainter", "grain tensorflow_datasets orbax scipy"),
  ],
)
def test_heavy_libraries_load_only_when_needed(code, absent):
  script = f"""
import contextlib, sys
from inpaint_jax import cli, main
with contextlib.suppress(SystemExit):
  {code}
print(sorted(sys.modules.keys() & {absent.split()}))"""
  done = subprocess.run([sys.executable, "-c", script], capture_output=True, cwd=ROOT)
  assert done.stdout.splitlines()[-1] == b"[]"
