import os
import subprocess
import sys

from toys import ROOT


def test_programs_compiled_for_other_core_counts_are_kept_apart(tmp_path):
  script = """
import jax
from inpaint_jax import runtime
for count in (1, 2):
  jax.config.update("jax_compilation_cache_dir", None)
  runtime.cores = lambda: count
  runtime.enable_compile_cache()
  print(jax.config.jax_compilation_cache_dir)"""
  env = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
  command = [sys.executable, "-c", script]
  folders = subprocess.check_output(command, cwd=ROOT, env=env, text=True).splitlines()
  assert len(set(folders)) == 2
  assert all(folder.startswith(str(tmp_path)) for folder in folders)
