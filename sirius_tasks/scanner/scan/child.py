"""The process in which one scan runs, so that a hostile report or tree cannot crash the service or use up its memory.

It leads the process group that its tools run in. It has no token and no network, and exits when the service does.
"""

import ctypes
import gc
import os
import resource
import shutil
import signal
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path

import msgspec

from sirius_tasks.core.errors import Refused
from sirius_tasks.core.redaction import compile_patterns, redact
from sirius_tasks.scanner.scan.examining import Examination
from sirius_tasks.scanner.scan.sealing import seal
from sirius_tasks.scanner.service.forking import serve_forks
from sirius_tasks.scanner.service.messages import ScanOrder, Update
from sirius_tasks.scanner.service.spool import is_out_of_space, size_of
from sirius_tasks.schemas.scanner_protocol import RunState, RunStatus

_CLONE_NEWUSER = 0x10000000
_CLONE_NEWNET = 0x40000000


def main() -> None:
    _disable_network()
    line = sys.stdin.buffer.readline()
    if not line:
        return
    order = msgspec.json.decode(line, type=ScanOrder)
    threading.Thread(target=_exit_with_service, daemon=True).start()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # macOS has no such limit, and a lower one may be in force
        resource.setrlimit(resource.RLIMIT_DATA, (order.config.memory_mib << 20,) * 2)
    # Findings hold no reference cycles, and the garbage collector would walk half a million of them repeatedly.
    gc.disable()
    _send_update(_outcome(order), size_of(Path(order.folder)))


def _outcome(order: ScanOrder) -> RunStatus:
    try:
        return _scan(order)
    except Refused as refusal:
        return RunStatus(state=RunState.REFUSED, code=refusal.code, detail=redact(refusal.detail))
    except MemoryError:
        pass  # Leave the handler first: that frees the traceback, and with it the memory to build the answer.
    except Exception as error:
        if is_out_of_space(error):
            return RunStatus(state=RunState.FAILED, code="spool_full")
        # Give only the exception's type and place. Its text may quote a secret from the report.
        frame = traceback.extract_tb(error.__traceback__)[-1]
        detail = f"The scan failed with {type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}."
        return RunStatus(state=RunState.FAILED, code="scanner_failed", detail=detail)
    detail = f"The scan needs more than its limit of {order.config.memory_mib:,} MiB of memory. Split it."
    return RunStatus(state=RunState.REFUSED, code="too_large", detail=detail)


def _scan(order: ScanOrder) -> RunStatus:
    folder = Path(order.folder)
    written = 0

    def note(text: str) -> None:
        _send_update(RunStatus(state=RunState.RUNNING, note=redact(text)), size_of(folder))

    def write(name: str, data: bytes) -> None:
        nonlocal written
        written += len(data)
        _send_update(RunStatus(state=RunState.RUNNING, note="Sealing the result"), written)
        (folder / name).write_bytes(data)

    examined = Examination(order.request, order.config, folder, note).run()
    shutil.rmtree(folder / "sources")
    return RunStatus(state=RunState.SEALED, manifest=seal(order.request, examined, write))


def _send_update(status: RunStatus, spooled: int) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(Update(status, spooled)) + b"\n")
    sys.stdout.buffer.flush()


def _disable_network() -> None:
    """Moves this process into an empty network namespace, if the kernel allows it.

    Where it does not, as in a default Docker container, only the tools' own flags keep them offline.
    """
    if sys.platform != "linux":
        return
    unshare = ctypes.CDLL(None).unshare
    user, group = os.geteuid(), os.getegid()
    if unshare(_CLONE_NEWNET) != 0 and unshare(_CLONE_NEWUSER | _CLONE_NEWNET) == 0:
        with suppress(OSError):
            Path("/proc/self/setgroups").write_text("deny")
            Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
            Path("/proc/self/gid_map").write_text(f"{group} {group} 1")


def _exit_with_service() -> None:
    """Kills this process and its tools when the service closes the pipe, which also happens if it dies."""
    os.read(sys.stdin.fileno(), 1)
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    compile_patterns()
    serve_forks(main)
