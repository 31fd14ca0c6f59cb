"""Errors with a stable `code` for programs and a `detail` that tells a person the cause and the next step."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from marshmallow import ValidationError

_MAX_MESSAGES = 50
_MAX_PATH = 300


class TaskError(Exception):
    """The base of our errors. Raised in a handler, it is retried like any other exception, and keeps its code."""

    code = "error"
    status = 500

    def __init__(self, detail: str = "", *, code: str | None = None) -> None:
        super().__init__(detail)
        self.code = code or self.code

    @property
    def detail(self) -> str:
        return str(self)


class Unavailable(TaskError):
    """Something that we depend on is out of reach."""

    code = "unavailable"
    status = 503


class PermanentError(TaskError):
    """Raise it in a handler to fail the job at once: another attempt would not help."""

    code = "permanent_error"


class Refused(PermanentError):
    """The request itself is at fault: HTTP 4xx, exit code 2."""

    code = "bad_input"
    status = 422


class Unauthorized(Refused):
    code = "unauthorized"
    status = 401


class Forbidden(Refused):
    code = "forbidden"
    status = 403


class NotFound(Refused):
    code = "not_found"
    status = 404


class Conflict(Refused):
    code = "conflict"
    status = 409


def describe_invalid(error: "ValidationError", root: str = "") -> str:
    """Marshmallow's nested messages as one line that names each field."""
    messages = list(islice(_flatten(error.normalized_messages(), root), _MAX_MESSAGES + 1))
    return " ".join(messages[:_MAX_MESSAGES] + ["There are more."] * (len(messages) > _MAX_MESSAGES))


def _flatten(messages: Any, path: str) -> Iterator[str]:
    if isinstance(messages, Mapping):
        for name, inner in messages.items():
            yield from _flatten(inner, path if name == "_schema" else f"{path}.{name}".lstrip(".")[:_MAX_PATH])
    elif isinstance(messages, list):
        for inner in messages:
            yield from _flatten(inner, path)
    else:
        yield f"{path}: {messages}" if path else str(messages)
