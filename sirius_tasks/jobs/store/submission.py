"""Accepting work: a job is a row in the submitter's own transaction."""

import hashlib
import json
import secrets
import time
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from marshmallow import ValidationError
from sqlalchemy import select, text
from sqlalchemy.orm import Session

from sirius_tasks.core.access import DATABASE_USER, acting_as
from sirius_tasks.core.archives import Files
from sirius_tasks.core.errors import Conflict, Refused, describe_invalid
from sirius_tasks.jobs import json_limits
from sirius_tasks.jobs.kinds import REGISTRY, KindSpec, find_kind, list_kinds
from sirius_tasks.jobs.store import inputs
from sirius_tasks.jobs.store.concurrency_keys import request_next
from sirius_tasks.jobs.store.models import jobs
from sirius_tasks.jobs.store.records import JOB_COLUMNS, JOB_FIELDS, Job
from sirius_tasks.jobs.store.wakeups import wake
from sirius_tasks.schemas.jobs import Submission

_LATEST_START = datetime(9000, 1, 1, tzinfo=UTC)
_SUBMISSION = Submission()

_INSERT = text(f"""
INSERT INTO sirius_tasks.jobs (
    id, run_id, kind, client, key, command_digest, retry_of, state, lane, priority, concurrency_key, max_attempts,
    protected, submit_hook_due, created_at, run_at, deadline_at, input_id, payload, checkpoint
) VALUES (
    :id, :run_id, :kind, :client, :key, :digest, :retry_of, 'queued',
    CASE WHEN :blocked THEN 'blocked' WHEN CAST(:run_at AS timestamptz) > clock_timestamp() THEN 'later'
        ELSE 'ready' END,
    :priority, :concurrency_key, :attempts, :protected, :submit_hook_due, statement_timestamp(),
    greatest(:run_at, statement_timestamp()),
    greatest(:run_at, statement_timestamp()) + make_interval(secs => :deadline),
    :input_id, CAST(:payload AS json), CAST(:checkpoint AS json)
) ON CONFLICT DO NOTHING
RETURNING {JOB_FIELDS}, CASE WHEN lane = 'ready' THEN {wake("kind")} END
""")


@dataclass(frozen=True)
class Command:
    spec: KindSpec
    client: str
    payload: str  # encoded
    priority: int
    concurrency_key: str | None
    input_id: UUID | None
    run_at: datetime | None = None
    key: str | None = None
    digest: str | None = None


def enqueue(
    session: Session,
    kind: str,
    payload: Mapping[str, Any] | None = None,
    *,
    client: str,
    key: str | None = None,
    priority: int = 0,
    run_at: datetime | None = None,
    concurrency_key: str | None = None,
    input: Files | UUID | None = None,
) -> Job:
    """Adds a job in the session's transaction. It exists, and workers hear of it, once the caller commits."""
    options: dict[str, Any] = {"key": key, "priority": priority, "run_at": run_at, "concurrency_key": concurrency_key}
    with acting_as(session, DATABASE_USER):
        return submit(session, kind, payload, client=client, input=input, **options)[0]


def submit(
    session: Session,
    kind: str,
    payload: Mapping[str, Any] | None = None,
    *,
    client: str,
    input: Files | UUID | None = None,
    **options: Any,
) -> tuple[Job, bool]:
    """As `enqueue`, on behalf of the session's principal. It also says whether the job is new."""
    given = _checked({"kind": kind, "client": client, **options})
    spec = find_kind(session, kind)
    if not isinstance(payload, Mapping | None):
        raise Refused("The payload must be a JSON object.", code="invalid_payload")
    encoded = json_limits.encode(dict(payload or {}), "payload", Refused)
    concurrency_key = _validate_and_choose_key(spec, encoded, given)
    if concurrency_key != spec.concurrency_key:
        _refuse_reserved(session, spec, concurrency_key)

    # A caller may catch a refusal and commit all the same. That must leave nothing behind.
    with session.begin_nested() if input is not None or spec.has_on_submit else nullcontext():
        input_id = input if input is None or isinstance(input, UUID) else inputs.store_files(session, input, client)
        content = input_id and inputs.input_digest(session, input_id, client)
        if input_id and not content:
            return _repeat_without_input(session, given, encoded, input_id), False
        digest = given["key"] and _digest(given, encoded) + (f":{content}" if content else "")
        command = Command(
            spec, client, encoded, given["priority"], concurrency_key, input_id, given["run_at"], given["key"], digest
        )
        # The job that holds the key may be pruned between the two statements.
        while not (job := insert_job(session, command)):
            if earlier := _earlier(session, given):
                if earlier[0] != digest:
                    raise _conflict(earlier[1])
                if input_id:
                    inputs.discard_input(session, input_id, client=client)
                return earlier[1], False
        if input_id:
            inputs.take_input(session, input_id)
        return job, True


def insert_job(session: Session, command: Command, predecessor: Job | None = None) -> Job | None:
    """None where the key, or the place as the predecessor's successor, is taken."""
    id, spec = _new_id(), command.spec
    kind = REGISTRY.get(spec.name)
    protected = predecessor is not None and predecessor.protected
    values = vars(command) | {
        "id": id,
        "kind": spec.name,
        "run_id": predecessor.run_id if predecessor else id,
        "retry_of": predecessor and predecessor.id,
        "checkpoint": json_limits.encode(predecessor.checkpoint, "checkpoint") if predecessor else "{}",
        "protected": protected,
        "blocked": command.concurrency_key is not None,
        "attempts": spec.attempts,
        "deadline": None if protected else spec.deadline,
        "submit_hook_due": spec.has_on_submit and kind is None,
    }
    row = session.execute(_INSERT, values).first()
    if row is None:
        return None
    job = Job.from_row(row)
    if job.concurrency_key is not None:
        request_next(session, job.concurrency_key)
    if kind and kind.on_submit:
        kind.on_submit(session, job)
    return job


def _checked(submission: dict[str, Any]) -> dict[str, Any]:
    try:
        given: dict[str, Any] = _SUBMISSION.load(submission)
    except ValidationError as error:
        raise Refused(describe_invalid(error)) from None
    if given["run_at"] and given["run_at"] > _LATEST_START:
        raise Refused("run_at: Too far in the future.")
    return given


def _validate_and_choose_key(spec: KindSpec, payload: str, given: dict[str, Any]) -> str | None:
    key = spec.concurrency_key
    if kind := REGISTRY.get(spec.name):
        # From the encoded form, so that what passes here is what the worker will see.
        loaded = kind.load_payload(json.loads(payload))
        if kind.compute_key:
            try:
                computed = kind.compute_key(loaded)
            except (LookupError, TypeError, ValueError) as error:
                detail = f"The payload gives {spec.name} no concurrency key: {error!r}."
                raise Refused(detail, code="invalid_payload") from error
            key = _checked(given | {"concurrency_key": computed})["concurrency_key"]
    elif spec.computes_key and given["concurrency_key"] is None:
        raise Refused(f"{spec.name} computes its concurrency key. Import its module, or pass concurrency_key.")
    if key is not None and given["concurrency_key"] not in (None, key):
        raise Refused(f"concurrency_key: {spec.name} sets its own. Leave it out.")
    return key or given["concurrency_key"]


def _refuse_reserved(session: Session, spec: KindSpec, key: str | None) -> None:
    """Whoever may submit one kind must not be able to hold up kinds of another scope by taking their key."""
    if any(other.concurrency_key == key and other.scope != spec.scope for other in list_kinds(session)):
        raise Refused(f"concurrency_key: {key} is reserved by a kind with another scope. Choose another.")


def _digest(given: dict[str, Any], payload: str) -> str:
    start = given["run_at"] and given["run_at"].timestamp()
    command = [json.loads(payload), given["priority"], start, given["concurrency_key"]]
    return hashlib.sha256(json.dumps(command, sort_keys=True).encode()).hexdigest()


def _earlier(session: Session, given: dict[str, Any]) -> tuple[str, Job] | None:
    identity = (jobs.c.client == given["client"], jobs.c.kind == given["kind"], jobs.c.key == given["key"])
    row = session.execute(select(jobs.c.command_digest, *JOB_COLUMNS).where(*identity)).first()
    return (row[0], Job.from_row(row[1:])) if row else None


def _repeat_without_input(session: Session, given: dict[str, Any], payload: str, input_id: UUID) -> Job:
    """A request that is sent again may name an input which its own job has already used up."""
    earlier = _earlier(session, given) if given["key"] else None
    if earlier is None or earlier[1].input_id != input_id:
        raise Conflict(f"The input {input_id} is gone. Upload it again.", code="input_gone")
    if not earlier[0].startswith(_digest(given, payload)):
        raise _conflict(earlier[1])
    return earlier[1]


def _conflict(job: Job) -> Conflict:
    return Conflict(
        f"The key {job.key} already stands for job {job.id}, with another command. Use a new key.",
        code="idempotency_conflict",
    )


def _new_id() -> UUID:
    """UUID version 7. Ids that rise with time keep new jobs together in the index, and give listings their order."""
    milliseconds, nanoseconds = divmod(time.time_ns(), 1_000_000)
    fraction = nanoseconds * 4096 // 1_000_000
    return UUID(int=milliseconds << 80 | 7 << 76 | fraction << 64 | 2 << 62 | secrets.randbits(62))
