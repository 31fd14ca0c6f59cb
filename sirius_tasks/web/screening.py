"""Refuses malformed JSON and values that PostgreSQL cannot store, before any view runs."""

import itertools
import json
import math
from contextlib import suppress
from typing import Any

from flask import g, request

from sirius_tasks.core.errors import Refused
from sirius_tasks.core.text import storable

MAX_BODY_BYTES = 4 << 20
MAX_PUBLIC_BODY_BYTES = 64 << 10
MAX_DEPTH = 64
MAX_VALUES = 250_000
_PATH_CHARACTERS = 200


class BadJson(Refused):
    code = "bad_json"
    status = 400


class NotJson(Refused):
    code = "unsupported_media_type"
    status = 415


def screen_address() -> None:
    screen(request.path, "The address")
    screen(request.args.to_dict(flat=False), "")


def json_body() -> Any:
    """The request's JSON document, or an empty object where there is no body."""
    if "json_body" not in g:
        g.json_body = _parse(body) if (body := _read_body()) else {}
    return g.json_body


def skip_body() -> None:
    """Drains a refused request's body. Otherwise gunicorn closes the connection, and the client may miss the error."""
    with suppress(OSError):
        for _ in range(2 * MAX_BODY_BYTES >> 16):
            if not request.input_stream.read(1 << 16):
                break


def _read_body() -> bytes:
    body = request.get_data()
    # Werkzeug cuts a chunked body off at the limit, and refuses it only on the next read.
    request.stream.read(1)
    return body


def _parse(body: bytes) -> Any:
    if not request.is_json:
        raise NotJson("The body must be JSON. Send it with the header Content-Type: application/json")
    try:
        document = json.loads(body)
    except RecursionError:
        raise _too_deep("") from None
    except ValueError as error:
        raise BadJson(f"The body is not valid JSON: {error}.") from None
    screen(document, "")
    return document


def screen(document: Any, root: str) -> None:
    # Schemas spend microseconds on each value, and more on each error, so the number of values has a limit too.
    counter = itertools.count(1)

    def visit(value: Any, path: str, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise _too_deep(path)
        if next(counter) > MAX_VALUES:
            raise Refused(f"The body has more than the limit of {MAX_VALUES:,} values. Send less.", code="too_large")
        if isinstance(value, dict):
            for name, inner in value.items():
                if storable(name) != name:
                    raise _unstorable(f"A name in {path or 'the request'}")
                visit(inner, (f"{path}.{name}" if path else name)[:_PATH_CHARACTERS], depth + 1)
        elif isinstance(value, list):
            for inner in value:
                visit(inner, path, depth + 1)
        elif isinstance(value, str) and storable(value) != value:
            raise _unstorable(path or "The body")
        elif isinstance(value, float) and not math.isfinite(value):
            raise Refused(f"{path or 'The body'}: JSON has no NaN or infinity. Send a finite number.")

    visit(document, root, 0)


def _unstorable(where: str) -> Refused:
    return Refused(f"{where}: a NUL or a lone surrogate cannot be stored. Remove it.")


def _too_deep(path: str) -> Refused:
    return Refused(f"{path.partition('.')[0] or 'The body'}: it is nested deeper than {MAX_DEPTH} levels. Flatten it.")
