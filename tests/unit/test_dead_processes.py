"""A worker's main process kills what a dead pool process has left. It takes a process of its own, to adopt orphans."""

import subprocess
import sys

import pytest

# Its main thread ends first, which in a killed process lasts only a moment.
POOL_PROCESS = """
import ctypes, subprocess, sys, threading
from sirius_tasks.jobs.child_processes import mark_descendants
mark_descendants()
print(subprocess.Popen(["sleep", "60"], stdout=subprocess.DEVNULL).pid, flush=True)
sys.stdin.readline()
threading.Thread(target=sys.stdin.readline).start()
ctypes.CDLL(None).pthread_exit(None)
"""

WORKER = """
import os, subprocess, sys, threading, time, types, psutil
from sirius_tasks.jobs.child_processes import adopt_orphans, kill_children
from sirius_tasks.jobs.upkeep.dead_processes import DeadProcesses

adopt_orphans()
try:
    pool = subprocess.Popen([sys.executable, "-c", sys.argv[1]], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    tool = psutil.Process(int(pool.stdout.readline()))
    node = types.SimpleNamespace(pool_pids=lambda: [pool.pid], served_by=[], database_ready=threading.Event())
    watch = DeadProcesses(node)
    own = subprocess.Popen(["sleep", "60"], stdout=subprocess.DEVNULL)
    os.write(pool.stdin.fileno(), b"\\n")
    while psutil.Process(pool.pid).status() != psutil.STATUS_ZOMBIE:
        time.sleep(0.001)
    watch._look()
    pool.kill()
    pool.wait()
    watch._look()
    print(f"tool runs: {tool.is_running()}, the worker's own runs: {psutil.pid_exists(own.pid)}")
finally:
    kill_children()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux hands orphans to an ancestor")
def test_subprocess_ends_with_its_pool_process_and_the_workers_own_does_not():
    """The worker looks for the first time before the pool process's last thread has ended."""
    done = subprocess.run([sys.executable, "-c", WORKER, POOL_PROCESS], capture_output=True, text=True, timeout=60)
    assert done.stdout == "tool runs: False, the worker's own runs: True\n", done.stderr
