"""Job kinds whose hooks and handlers get into trouble, for the tests of upkeep and of the fence."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from sqlalchemy import text

from sirius_tasks import job
from tests.support.kinds import once, write


def hook(session, job):
    if mark := job.payload.get("mark"):
        with open(mark, "a") as file:
            file.write(f"{os.getpid()}\n")
    match job.payload.get(job.state):
        case "hang":
            time.sleep(600)
        case "stubborn":
            while True:
                with suppress(BaseException):
                    time.sleep(600)
        case "die":
            os.kill(os.getpid(), signal.SIGKILL)
        case "slow":
            session.execute(text("SELECT pg_sleep(:seconds)"), job.payload)
        case "cross":
            session.execute(text("SELECT pg_advisory_xact_lock(:wanted)"), job.payload)
        case "lock":
            session.execute(text("SELECT FROM locks"))
    write(session, job, job.state)


job("trouble.brief", attempts=1, timeout=1, on_end=hook)(lambda run: once(run))
job("trouble.overdue", deadline=0.001, on_end=hook)(lambda run: None)
job("trouble.overdue_plain", deadline=0.001)(lambda run: None)
job("trouble.scheduled", timeout=1, on_submit=hook)(lambda run: None)


@job("trouble.sql", attempts=3)
def send_sql(run):
    """Writes a row before and after each of the payload's statements."""
    write(run.session, run, "before")
    for statement in run.payload["statements"]:
        with suppress(Exception if run.payload.get("swallow") else ()):
            if run.payload.get("raw"):
                run.session.connection().connection.cursor().execute(statement)
            else:
                run.session.execute(text(statement))
        with suppress(Exception if run.payload.get("swallow") else ()):
            write(run.session, run, "after")


@job("trouble.cursor", attempts=1)
def keep_a_cursor(run):
    cursor = run.session.connection().connection.cursor()
    for what in ("first", "second"):
        cursor.execute("INSERT INTO effects (job, what) VALUES (%s, %s)", (str(run.id), what))
        run.commit()
    rows = run.session.execute(text("SELECT generate_series(1, 5)").execution_options(yield_per=2))
    return sum(rows.scalars())


@job("trouble.children", concurrency_key="children")
def start_children(run):
    if run.attempt > 1:
        return [pid for pid in Path(run.payload["pids"]).read_text().split() if Path(f"/proc/{pid}").exists()]
    direct = subprocess.Popen(["sleep", "600"], env={"PATH": os.defpath}, start_new_session=True)
    detached = subprocess.check_output(["sh", "-c", "sleep 600 >/dev/null & echo $!"], text=True)
    Path(run.payload["pids"]).write_text(f"{direct.pid} {detached}")
    return once(run)


@job("trouble.crossing", on_end=hook)
def hold_a_lock(run):
    run.session.execute(text("SELECT pg_advisory_xact_lock(:held)"), run.payload)
    return once(run)
