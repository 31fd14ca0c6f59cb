"""Durable jobs for a vulnerability-scanning stack. Importing this package loads little and connects to nothing."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sirius_tasks.client import Client
    from sirius_tasks.core.errors import PermanentError, Refused
    from sirius_tasks.jobs import (
        AsyncRun,
        Backoff,
        Defer,
        Job,
        Limit,
        Rate,
        Run,
        enqueue,
        enqueue_async,
        enqueue_many,
        job,
    )

__all__ = [
    "AsyncRun",
    "Backoff",
    "Client",
    "Defer",
    "Job",
    "Limit",
    "PermanentError",
    "Rate",
    "Refused",
    "Run",
    "enqueue",
    "enqueue_async",
    "enqueue_many",
    "job",
]

_HOMES = {"Client": "client", "PermanentError": "core.errors", "Refused": "core.errors"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'jobs')}"), name)
