"""An ordinary Celery app, with one line added. It is configured by the variables that the test site sets."""

import ctypes
import os
import signal
import time
from pathlib import Path

from celery import Celery, Task, chain, signals
from celery.exceptions import Ignore, Reject, SoftTimeLimitExceeded
from sqlalchemy import text
from sqlalchemy.orm import sessionmaker

from sirius_tasks import Limit, adopt, current_run, job


def make_app(name, broker_url):
    app = Celery(name, broker=broker_url, backend="redis://127.0.0.1:1", set_as_current=False)
    app.conf.update(accept_content=["json", "pickle"], task_routes={"routed": {"queue": "slow"}})
    adopt(app)
    add_tasks(app)
    return app


def note(file, what):
    with Path(file).open("a") as log:
        log.write(f"{what}\n")


def pause(gate, attempt=1):
    Path(f"{gate}.reached-{attempt}").write_text(str(os.getpid()))
    while not (Path(gate).exists() or Path(f"{gate}.open-{attempt}").exists()):
        time.sleep(0.01)


def write(session, what):
    session.execute(text("INSERT INTO effects (what) VALUES (:what)"), {"what": what})


class Noting(Task):
    def __call__(self, log, *args):
        note(log, f"called {self.request.id}")
        return super().__call__(log, *args)

    def on_failure(self, error, task_id, args, kwargs, info):
        note(args[0], f"on_failure {error!r}")


def add_tasks(app):
    def task(**options):
        return lambda function: app.task(function, name=function.__name__, shared=False, **options)

    @task()
    def add(x, y):
        return x + y

    @task()
    def total(numbers):
        return sum(numbers)

    @task()
    def echo(value):
        return value

    @task(bind=True)
    def request(self):
        return {"id": self.request.id, "headers": self.request.headers, "app": self.app.main}

    @task()
    def routed():
        return "slow"

    @task()
    def noting(log, what):
        note(log, what)

    @task()
    def fail(message="broken"):
        raise KeyError(message)

    @task()
    def fail_once(marker):
        if not Path(marker).exists():
            Path(marker).touch()
            raise KeyError(marker)
        return "mended"

    @task()
    def errback(request, error, traceback, log):
        note(log, f"errback {type(error).__name__}")

    @task(atomic=True)
    def recording(request, error, traceback):
        write(current_run().session, f"failure of {request.args[0]}")

    @task()
    def alerting(log):
        noting.delay(log, "alert")
        raise KeyError("broken")

    @task(autoretry_for=(KeyError,), max_retries=2, default_retry_delay=0, bind=True)
    def flaky(self, succeeds_at):
        if self.request.retries < succeeds_at:
            raise KeyError(self.request.retries)
        return self.request.retries

    @task(bind=True)
    def replaced(self):
        return self.replace(chain(add.s(1, 2), add.s(3)))

    @task(bind=True)
    def adding_a_part(self):
        self.add_to_chord(add.s(10, 10))
        return 1

    @task(bind=True, acks_late=True)
    def refusing(self, how):
        if how == "ignore":
            raise Ignore
        if not self.request.delivery_info["redelivered"]:
            raise Reject("no", requeue=how == "requeue")
        return "again"

    @task(bind=True)
    def held(self, gate):
        self.update_state(state="PROGRESS", meta={"done": 1})
        pause(gate)
        return "let go"

    @task(acks_late=True)
    def held_late(gate):
        pause(gate, current_run().attempt)
        return current_run().attempt

    @task(acks_late=True)
    def dying():
        os.kill(os.getpid(), signal.SIGKILL)

    @task(soft_time_limit=0.2)
    def tidy():
        try:
            time.sleep(60)
        except SoftTimeLimitExceeded:
            return "tidied"

    @task()
    def sleeping(seconds):
        time.sleep(seconds)

    @task()
    def hogging(seconds):
        ctypes.PyDLL(None).sleep(seconds)  # keeps the interpreter lock

    @task(base=Noting)
    def with_class(log):
        raise KeyError("broken")

    @task(rate_limit="10/s")
    def rated():
        return time.time()

    @task(limit=Limit(1))
    def limited(log):
        note(log, "+")
        time.sleep(0.05)
        note(log, "-")

    @task(atomic=True, bind=True, default_retry_delay=0)
    def paying(self, what, then=None, gate=None):
        run = current_run()
        write(run.session, what)
        with sessionmaker()(bind=run.session.connection()) as own:
            write(own, f"{what} by its own session")
            own.commit()
        receipt.delay(what)
        if gate:
            pause(gate, run.attempt)
        if then == "raise":
            raise KeyError(what)
        if then == "retry" and not self.request.retries:
            raise self.retry()
        if then == "break a constraint":
            run.session.execute(text("INSERT INTO deferred VALUES (1), (1)"))
        if then == "replace":
            return self.replace(receipt.si(f"replacement of {what}"))
        return object() if then == "return an object" else None

    @task(atomic=True)
    def paying_inside(what, ending):
        """Calls and writes while its own session has a savepoint open."""
        run = current_run()
        with sessionmaker()(bind=run.session.connection()) as own:
            write(own, f"{what} by its own session")
            own.commit()
            own.execute(text("SELECT 1"))
            receipt.delay(what)
            write(run.session, what)
            if ending != "close":
                write(own, f"{what} and more")
            if ending in ("commit", "rollback"):
                getattr(own, ending)()

    @task(atomic=True)
    def receipt(what):
        write(current_run().session, f"receipt for {what}")


@signals.task_postrun.connect
def note_signal(task, args, state, **_):
    if task.name == "with_class":
        note(args[0], f"postrun {state}")


@job("adopted.kind")
def kind(run):
    return run.payload


if broker := os.environ.get("TEST_BROKER_URL"):
    app = make_app(os.environ.get("TEST_APP", "shop"), broker)
