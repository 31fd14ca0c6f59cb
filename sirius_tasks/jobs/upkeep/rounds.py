"""The two upkeep threads of a worker. Neither runs users' code.

Chores may wait for other servers, so takeovers do not share their thread.
"""

import time
from collections.abc import Callable
from functools import partial

from sirius_tasks.core.database import DATABASE_DOWN
from sirius_tasks.core.logging import get_logger
from sirius_tasks.core.schema_version import SchemaTooNew, SchemaTooOld, check_schema
from sirius_tasks.core.settings import BadSetting
from sirius_tasks.jobs import django_projects
from sirius_tasks.jobs.events import Events
from sirius_tasks.jobs.kinds import REGISTRY, TASKS
from sirius_tasks.jobs.schedules import chore, defined_schedules, record_chores, record_schedules
from sirius_tasks.jobs.scratch import remove_abandoned
from sirius_tasks.jobs.store import takeover
from sirius_tasks.jobs.store.connection import Connection, Statement, brief_transaction
from sirius_tasks.jobs.store.kinds import record_kinds
from sirius_tasks.jobs.store.poolers import refuse_transaction_pooling
from sirius_tasks.jobs.store.reading.totals import add_up_totals
from sirius_tasks.jobs.store.waiting.concurrency_keys import unblock_next
from sirius_tasks.jobs.store.waiting.dependants import release_dependants
from sirius_tasks.jobs.upkeep import announcer, cleaner, clock, deadlines, frozen_owners, scheduler, task_cleaner
from sirius_tasks.jobs.upkeep.chores import Chores
from sirius_tasks.jobs.upkeep.node import Node

# Workers share the rounds: with more of them, each waits longer, up to MAX_PAUSE_SECONDS.
ROUND_SECONDS = 0.25
CHORE_ROUND_SECONDS = 1.0
MAX_PAUSE_SECONDS = 1.75
# After a round that had much to do, the pause is this many times its length, which leaves most of the time to jobs.
PAUSE_PER_SECOND_OF_WORK = 2
TOTALS_SECONDS = 5.0
REPORT_SECONDS = 2.0
SCHEMA_CHECK_SECONDS = 10.0
SWEEP_SECONDS = 10.0  # a sweep lists the whole temporary folder

_REPORT = Statement(
    "report",
    """
    INSERT INTO sirius_tasks.job_workers (name, kinds, app, queues, tasks, slots, busy, taking_work, schedules, seen_at)
    VALUES (:name, :kinds, :app, :queues, :tasks, :slots, :busy, :taking_work, :schedules, now())
    ON CONFLICT (name) DO UPDATE SET
        kinds = :kinds, slots = :slots, busy = :busy, taking_work = :taking_work, schedules = :schedules,
        app = :app, queues = :queues, tasks = :tasks, seen_at = now()
    """,
    name="text",
    kinds="text[]",
    app="text",
    queues="text[]",
    tasks="text[]",
    slots="int",
    busy="int",
    taking_work="bool",
    schedules="text[]",
)

log = get_logger(__name__)


class Upkeep:
    def __init__(self, node: Node, events: Events) -> None:
        chore("jobs.prune", every=cleaner.PRUNE_SECONDS)(cleaner.prune)
        chore("jobs.forget_workers", every=60)(cleaner.forget_workers)
        chore("jobs.expire_inputs", every=cleaner.PRUNE_SECONDS)(cleaner.expire_inputs)
        chore("jobs.prune_tasks", every=60)(task_cleaner.prune_tasks)
        chore("jobs.add_up_totals", every=TOTALS_SECONDS)(add_up_totals)
        self._node = node
        self._connection = connection = Connection("sirius-tasks upkeep")
        self._duties: list[Callable[[], object]] = [
            partial(frozen_owners.end_frozen_backends, connection),
            partial(takeover.take_over_expired, connection),
            partial(deadlines.fail_overdue, connection),
            partial(scheduler.release_due, connection),
            partial(scheduler.fire_schedules, connection),
            partial(release_dependants, connection),
            partial(unblock_next, connection),
            # An adopted app's Flower is not the one that shows kinds which its workers lack.
            *([partial(announcer.announce_ended, connection, events)] if REGISTRY or not node.app else []),
            self.report,
        ]
        self._checked_at = self._reported_at = float("-inf")
        self._reported_taking_work = False
        self._complaint = ""

    def keep_up(self) -> None:
        while not self._node.stopping.is_set():
            began = time.monotonic()
            try:
                self._check_database()
                for duty in self._duties:
                    _guarded(duty)
                self._complaint = ""
            except (SchemaTooNew, BadSetting) as error:
                self._node.shut_down(error.detail)
            except (*DATABASE_DOWN, SchemaTooOld) as error:
                self._node.database_ready.clear()
                if self._complaint != (complaint := str(getattr(error, "orig", error)).strip()):
                    self._complaint = complaint
                    log.warning("Waiting for the database", error=complaint)
            except Exception:
                self._node.database_ready.clear()
                log.exception("Cannot use the database")
                self._node.stopping.wait(REPORT_SECONDS)
            pause = max(ROUND_SECONDS * (1 + self._node.peers), PAUSE_PER_SECOND_OF_WORK * (time.monotonic() - began))
            self._node.stopping.wait(min(pause, MAX_PAUSE_SECONDS) if self._reported_taking_work else ROUND_SECONDS)

    def do_chores(self) -> None:
        chores = Chores(self._connection, self._node.stopping)
        swept_at = float("-inf")
        while self._node.database_ready.wait() and not self._node.stopping.is_set():
            try:
                if time.monotonic() - swept_at >= SWEEP_SECONDS:
                    swept_at = time.monotonic()
                    remove_abandoned()
                chores.run_due()
            except Exception as error:
                log.warning("Chores are waiting for the database", error=repr(error))
            self._node.stopping.wait(CHORE_ROUND_SECONDS * min(1 + self._node.peers, 5))

    def report(self) -> None:
        """Writes this worker's row in job_workers."""
        node, taking_work = self._node, self._node.taking_work()
        if taking_work == self._reported_taking_work and time.monotonic() - self._reported_at < REPORT_SECONDS:
            return
        clock.allow_for_clock_set_back(self._connection)
        row = {"name": node.name, "kinds": node.kinds(), "slots": node.slots(), "busy": len(node.busy())}
        schedules = [] if node.stopping.is_set() else list(defined_schedules())
        row |= {"app": node.app, "queues": node.task_queues(), "tasks": list(TASKS.get(node.app, ()))}
        self._connection.run(_REPORT, **row, taking_work=taking_work, schedules=schedules)
        if taking_work and not self._reported_taking_work:
            log.info("Taking work", worker=node.name, kinds=", ".join(node.works()))
        self._reported_at, self._reported_taking_work = time.monotonic(), taking_work

    def _check_database(self) -> None:
        """Checks the schema and records the kinds: at intervals, and after an outage, when it may be a new database."""
        ready = self._node.database_ready.is_set()
        if ready and time.monotonic() - self._checked_at < SCHEMA_CHECK_SECONDS:
            return
        if not ready:
            refuse_transaction_pooling()
            kinds = [*REGISTRY.values(), *TASKS.get(self._node.app, {}).values()]
            if atomic := next((kind for kind in kinds if kind.atomic), None):
                django_projects.refuse_another_database(atomic.spec.name)
        with brief_transaction() as session:
            check_schema(session.connection())
            record_kinds(session)
            record_schedules(session)
            if not ready:
                record_chores(session)
        self._checked_at = time.monotonic()
        self._node.database_ready.set()


def _guarded(duty: Callable[[], object]) -> None:
    """Runs a duty and logs its error, so that one duty's fault does not stop the others."""
    try:
        duty()
    except DATABASE_DOWN:
        raise
    except Exception:
        log.exception("Upkeep failed")
