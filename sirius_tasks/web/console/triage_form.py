"""The form that changes findings, for one and for many."""

from collections.abc import Callable
from typing import Any

from flask import request

from sirius_tasks.core.errors import Forbidden, Refused
from sirius_tasks.web.session import db


def change_of() -> dict[str, Any]:
    return {"state": request.form.get("state", ""), **deletion_of()}


def deletion_of() -> dict[str, Any]:
    revision = request.form.get("revision", type=int)
    if revision is None:
        raise Refused("The form names no revision. Send it again.")
    return {"reason": request.form.get("reason", "").replace("\r\n", "\n"), "revision": revision}


def refused(refusal: Refused, page: Callable[[Refused], str]) -> tuple[str, int]:
    """The page again, as things stand now. Its form is filled from the request, so nothing typed is lost."""
    if isinstance(refusal, Forbidden):
        raise refusal
    db().rollback()
    return page(refusal), refusal.status
