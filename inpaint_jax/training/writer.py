"""A stage's record: `metrics.jsonl`, TensorBoard events and sample grids."""

import json
import math
import os
import time
from collections.abc import Mapping

import numpy as np
from etils import epath
from tensorboardX import event_file_writer, summary
from tensorboardX.proto.event_pb2 import Event, SessionLog

from inpaint_jax import atomic, pictures

_FLUSH_SECONDS = 1


def rows(workdir: epath.Path) -> list[dict]:
  path, found = workdir / "metrics.jsonl", []
  for line in path.read_text().splitlines() if path.exists() else ():
    try:
      found.append(json.loads(line))
    except ValueError:
      continue  # Torn by a copy or an editor; this writer never leaves one.
  return found


class Writer:
  """Forgets what the stage logged after `start_step`, as those steps run again.

  `metrics.jsonl` is replaced whole: buckets cannot append, and no kill can tear a row.
  """

  def __init__(self, workdir: epath.Path, stage: str, start_step: int):
    self._workdir, self._stage, self._flushed = workdir, stage, 0.0
    kept = [r for r in rows(workdir) if r["stage"] != stage or r["step"] <= start_step]
    self._lines = [json.dumps(row) + "\n" for row in kept]
    folder = workdir / "tensorboard" / stage
    folder.mkdir(parents=True, exist_ok=True)
    self._events = event_file_writer.EventsWriter(os.fspath(folder / "events"))
    self._event(start_step + 1, session_log=SessionLog(status=SessionLog.START))
    self.flush()

  def _event(self, step: int, **content: object) -> None:
    self._events.write_event(Event(wall_time=time.time(), step=step, **content))

  def scalars(self, step: int, values: Mapping[str, float]) -> None:
    finite = {name: x if math.isfinite(x) else None for name, x in values.items()}
    self._lines.append(
      json.dumps({"stage": self._stage, "step": step, **finite}) + "\n"
    )
    for name, value in finite.items():
      if value is not None:
        self._event(step, summary=summary.scalar(name, value))
    if time.monotonic() - self._flushed > _FLUSH_SECONDS:
      self.flush()

  def picture(self, step: int, pixels: np.ndarray) -> None:
    path = self._workdir / "samples" / f"{self._stage}_{step:07d}.png"
    atomic.write(path, pictures.png_bytes(pixels))
    self._event(step, summary=summary.image("samples", pixels, dataformats="HWC"))

  def flush(self) -> None:
    atomic.write(self._workdir / "metrics.jsonl", "".join(self._lines).encode())
    self._events.flush()
    self._flushed = time.monotonic()

  def close(self) -> None:
    self.flush()
    self._events.close()
