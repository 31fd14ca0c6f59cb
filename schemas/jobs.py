"""A job as others see it: its error and progress, and what a submitter says about it."""

from enum import StrEnum
from typing import Any, TypedDict

from marshmallow import Schema, ValidationError, fields, validate

MAX_NAME_LENGTH = 255
MAX_PRIORITY = 1_000_000
MAX_SECONDS = 10 * 365 * 24 * 3600
MAX_DEPENDENCIES = 100_000


class OnFailure(StrEnum):
    """What a job does when one of its dependencies has failed or was cancelled."""

    WAIT = "wait"  # for a retry of that one, until its own deadline
    RUN = "run"
    CANCEL = "cancel"


class WaitsFor(StrEnum):
    """Why a queued job has not started."""

    PAUSE = "pause"
    DEPENDENCY = "dependency"
    START_TIME = "start_time"
    CONCURRENCY_KEY = "concurrency_key"
    NO_WORKER = "no_worker"
    LIMIT = "limit"
    RATE = "rate"
    END_HOOK = "end_hook"
    FREE_PROCESS = "free_process"


class JobError(TypedDict):
    code: str
    detail: str
    refused: bool  # the job's input was at fault


class Progress(TypedDict):
    done: float
    total: float | None
    note: str | None


def check_name(value: str) -> None:
    """A client, kind or key: short enough for an index, and harmless in a log line or a header."""
    if not 0 < len(value) <= MAX_NAME_LENGTH or not value.isprintable():
        raise ValidationError(f"Must be 1 to {MAX_NAME_LENGTH} printable characters.")


class SubmitOptions(Schema):
    priority = fields.Integer(strict=True, load_default=0, validate=validate.Range(-MAX_PRIORITY, MAX_PRIORITY))
    run_at = fields.AwareDateTime(load_default=None)
    delay = fields.Float(load_default=None, validate=validate.Range(0, MAX_SECONDS))
    concurrency_key = fields.String(load_default=None, validate=check_name)


class Submission(SubmitOptions):
    client = fields.String(required=True, validate=check_name)
    kind = fields.String(required=True, validate=check_name)
    key = fields.String(load_default=None, validate=check_name)


class SubmitMessage(Submission):
    """The keyword arguments of the task `sirius_tasks.submit`. A broker may deliver twice, so the key is required."""

    key = fields.String(required=True, validate=check_name)
    payload: fields.Field[Any] = fields.Raw(load_default=None)
