"""Each handler here is written once, and registered as `plain.NAME` and as `async.NAME`. See also django_kinds.py."""

import asyncio
import os
import time
from contextlib import suppress
from pathlib import Path

from sqlalchemy import event, text
from sqlalchemy.orm import Session

from sirius_tasks import Backoff, Defer, Limit, PermanentError, enqueue, job
from tests.support import async_kinds, kinds

QUICKLY = Backoff(0.01)
HANDLERS = []


class Plain:
    """Gives a plain run the manners of an async one. Nothing in it ever suspends."""

    def __init__(self, run):
        self.run = run

    async def with_session(self, function):
        return function(self.run.session)

    async def commit(self, **options):
        self.run.commit(**options)

    async def step(self, name, function):
        return self.run.step(name, lambda: to_its_end(function()))

    async def pause(self):
        kinds.pause(self.run)

    async def in_thread(self, function):
        function()

    async def write(self, what="done"):
        await self.with_session(lambda session: kinds.write(session, self.run, what))


class Async(Plain):
    async def with_session(self, function):
        return await self.run.session.run_sync(function)

    async def commit(self, **options):
        await self.run.commit(**options)

    async def step(self, name, function):
        return await self.run.step(name, function)

    async def pause(self):
        await async_kinds.pause(self.run)

    async def in_thread(self, function):
        await asyncio.to_thread(function)


def to_its_end(coroutine):
    try:
        coroutine.send(None)
    except StopIteration as stop:
        return stop.value
    raise AssertionError("A plain handler has suspended.")


def both(name, **options):
    def register(body):
        async def handler(run):
            return await body(Async(run), run)

        job(f"plain.{name}", backoff=QUICKLY, **options)(lambda run: to_its_end(body(Plain(run), run)))
        job(f"async.{name}", backoff=QUICKLY, **options)(handler)
        HANDLERS.append((name, body, options))
        return body

    return register


@both("hooked", attempts=2, on_submit=kinds.submitted, on_end=kinds.ended)
@both("single", attempts=1)
@both("short", attempts=1, timeout=0.5)
@both("one_at_a_time", limit=Limit(1))
@both("twice", attempts=2)
async def work(way, run):
    await way.write()
    await way.pause()
    match run.payload.get("then"):
        case "raise":
            raise RuntimeError("broken")
        case "stumble" if run.attempt == 1:
            raise RuntimeError("broken")
        case "give up":
            raise PermanentError("No.", code="declined")
        case "defer":
            raise Defer(3600)
        case "return too much":
            return "x" * 70_000
        case "follow up":
            await way.with_session(lambda session: enqueue(session, "plain.single", client=str(run.id)))
            raise RuntimeError("broken")
    return {"attempt": run.attempt}


@both("hosting", attempts=1)
async def hosting(way, run):
    def beside_its_own_session(session):
        held = session.connection()
        with Session(held) as own:
            own.execute(text("SET LOCAL work_mem = '2MB'"))
            for step in run.payload["steps"]:
                match step:
                    case "write":
                        kinds.write(session, run, "meanwhile")
                    case "call":
                        enqueue(session, "plain.single", client=str(run.id), delay=3600)
                    case "read":
                        session.execute(text("SELECT 1"))
                    case "own write":
                        kinds.write(own, run, "never committed")
                    case "bare write":
                        kinds.write(held, run, "never committed")

    await way.with_session(beside_its_own_session)


@both("saving", attempts=2)
async def saving(way, run):
    async def charge():
        await way.write("step")
        return run.attempt

    async def broken():
        await way.write("unfinished")
        raise KeyError

    if run.attempt == 1:
        with suppress(KeyError):
            await way.step("charge", broken)
    charged_in = await way.step("charge", charge)
    if not run.checkpoint:
        await way.write("checkpoint")
        await way.commit(checkpoint={"saved": True})
    await way.write("end")
    if run.attempt == 1:
        raise RuntimeError("broken")
    return charged_in


@both("looping")
async def looping(way, run):
    for customer in ("ada", "grace"):
        with suppress(Exception):
            await way.step("charge", lambda: way.write(customer))  # noqa: B023


@both("commits_now", attempts=1, commits="now")
@both("commits_at_end", attempts=1, commits="at_end")
@both("commits", attempts=3)
async def service_code(way, run):
    """Shared code that commits its session, and notes each `after_commit` in a file."""

    def decline(session):
        event.listen(session, "after_commit", lambda _: note(run.payload["heard"], "heard"))
        with session.begin_nested():
            kinds.write(session, run, "before")
        if run.payload["how"] == "begin":
            with session.begin():
                kinds.write(session, run, "declined")
        else:
            kinds.write(session, run, "declined")
            session.commit()

    with suppress(Exception):
        await way.with_session(decline)
    if run.payload["raises"]:
        raise TimeoutError("The vendor does not answer.")


def listening(name):
    """A hook that commits its session, and notes each `after_commit` in a file."""

    def call(session, job):
        event.listen(session, "after_commit", lambda _: note(job.payload["heard"], f"{name} "))
        kinds.write(session, job, name)
        session.commit()
        if job.payload.get("break") == name:
            raise RuntimeError("the hook is broken")

    return call


@both("listening", attempts=1, on_submit=listening("submitted"), on_end=listening("ended"))
async def enqueue_and_undo(way, run):
    def follow_up(session):
        enqueue(session, "plain.listening", run.payload, client="test", delay=3600)
        session.rollback()

    await way.with_session(follow_up)


@both("vendor_limited", attempts=1, timeout=0.3, limit=Limit(1))
@both("vendor_keyed", attempts=1, timeout=0.3, concurrency_key="vendor")
async def vendor(way, run):
    def call():
        note(run.payload["log"], "+")
        try:
            time.sleep(0.6)
        finally:
            note(run.payload["log"], "-")

    await way.in_thread(call)


@both("in_order", concurrency_key="line")
async def in_order(way, run):
    await way.write(str(run.payload["n"]))
    if run.attempt == 1 and run.payload["n"] == 0:
        raise RuntimeError("broken")


HOARD = []


@both("leaking")
async def leaking(way, run):
    HOARD.append(b"x" * (run.payload.get("megabytes", 0) << 20))
    return os.getpid()


def note(file, text):
    with Path(file).open("a") as log:
        log.write(text)
