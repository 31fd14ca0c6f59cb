"""The form that changes findings, for one and for many."""

from collections.abc import Callable
from typing import Any

from flask import flash, request

from sirius_tasks.core.errors import Forbidden, Refused
from sirius_tasks.core.redaction import clip, redact, redaction_notice
from sirius_tasks.evidence.services import FindingView
from sirius_tasks.web.auth import principal
from sirius_tasks.web.session import db


def change_of() -> dict[str, Any]:
    return {"state": request.form.get("state", ""), **deletion_of()}


def deletion_of() -> dict[str, Any]:
    revision = request.form.get("revision", type=int)
    if revision is None:
        raise Refused("The form names no revision. Send it again.")
    return {"reason": request.form.get("reason", "").replace("\r\n", "\n"), "revision": revision}


def would_change(finding: FindingView, change: dict[str, Any]) -> bool:
    """False for the finding's present state with no new reason. Saving that would erase the reason that it has."""
    return finding.state != change["state"] or _reason_of(change) not in (None, finding.reason)


def is_own_repeat(finding: FindingView, change: dict[str, Any]) -> bool:
    """Whether this very change is the finding's latest, as after a double click."""
    latest = (finding.state, finding.reason, finding.triaged_by)
    return latest == (change["state"], _reason_of(change), principal().name)


def _reason_of(change: dict[str, Any]) -> str | None:
    """The reason as it would be stored."""
    return redact(clip(change["reason"].strip())) or None


def confirm(text: str) -> None:
    """Says what was done, and whether the typed reason was redacted."""
    flash(text)
    if notice := redaction_notice(request.form.get("reason")):
        flash(notice, "warn")


def refused(refusal: Refused, page: Callable[[Refused], str]) -> tuple[str, int]:
    """The page again, as things stand now. Its form is filled from the request, so nothing typed is lost."""
    if isinstance(refusal, Forbidden):
        raise refusal
    db().rollback()
    return page(refusal), refusal.status
