"""The job that every system runs: it notes when it started, and does nothing else."""

import os
import struct
import time
from functools import cache
from pathlib import Path

from sqlalchemy import text

TABLE = "CREATE TABLE written (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, note text)"
INSERT = text("INSERT INTO written (note) VALUES ('done')")
STAMP = struct.Struct("d")


def stamp() -> None:
    os.write(_stamps(), STAMP.pack(time.time()))


@cache
def _stamps() -> int:
    """A process's first job waits for the other processes' first, so that starting up is not measured."""
    folder = Path(os.environ["BENCH_FOLDER"])
    (folder / f"arrived-{os.getpid()}").touch()
    give_up = time.monotonic() + 5
    while len(list(folder.glob("arrived-*"))) < int(os.environ["BENCH_TOGETHER"]) and time.monotonic() < give_up:
        time.sleep(0.001)
    return os.open(folder / "stamps", os.O_WRONLY | os.O_APPEND | os.O_CREAT)


def read_stamps(file: Path) -> list[float]:
    return sorted(moment for (moment,) in STAMP.iter_unpack(file.read_bytes()))
