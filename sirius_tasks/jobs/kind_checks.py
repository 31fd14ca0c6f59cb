"""Refuses a mistake in `@job` when its module is imported. Otherwise the first sign would be a job that fails."""

import inspect
from collections.abc import Callable
from typing import Any

from marshmallow import Schema, ValidationError

from sirius_tasks.core.errors import describe_invalid
from sirius_tasks.schemas.jobs import MAX_NAME_LENGTH


def checked_schema(kind: str, payload: object, is_scheduled: bool) -> Schema | None:
    if payload is None:
        return None
    schema = payload() if isinstance(payload, type) and issubclass(payload, Schema) else payload
    if not isinstance(schema, Schema):
        raise ValueError(f"The payload of {kind} must be a Marshmallow schema. Or leave it out, and check run.payload.")
    if is_scheduled and (errors := schema.validate({})):
        raise ValueError(
            f"cron and every give {kind} an empty payload, which its schema refuses. "
            f"{describe_invalid(ValidationError(errors))} Give the schema defaults."
        )
    return schema


def check_concurrency_key(kind: str, key: object) -> None:
    is_text = isinstance(key, str) and 0 < len(key) <= MAX_NAME_LENGTH and key.isprintable()
    if not (key is None or is_text or callable(key)):
        raise ValueError(
            f"The concurrency_key of {kind} must be a function, or 1 to {MAX_NAME_LENGTH} printable characters."
        )


def check_handler(kind: str, handler: Callable[[Any], Any]) -> None:
    _check_function(f"The handler of {kind}", handler, ["run"])


def check_hook(kind: str, option: str, hook: Callable[..., Any] | None) -> None:
    if hook is None:
        return
    if inspect.iscoroutinefunction(hook):
        raise ValueError(f"The {option} hook of {kind} is async. Use a plain function: it gets a plain session.")
    _check_function(f"The {option} hook of {kind}", hook, ["session", "job"])


def _check_function(what: str, function: Callable[..., Any], arguments: list[str]) -> None:
    # Calling a generator function runs none of its code, so the job would complete without doing anything.
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise ValueError(f"{what} is a generator. Use a plain function.")
    try:
        # A decorator may supply further arguments itself, so only the outermost function counts.
        inspect.signature(function, follow_wrapped=False).bind(*arguments)
    except TypeError:
        raise ValueError(f"{what} must be a function that takes ({', '.join(arguments)}).") from None
    except ValueError:
        pass  # some built-in functions have no signature
