"""The form that changes findings, for one and for many."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

from flask import flash, request

from sirius_tasks.core.database import database_time
from sirius_tasks.core.errors import Forbidden, Refused
from sirius_tasks.core.redaction import clip, redact, redaction_notice
from sirius_tasks.evidence.services import FindingView
from sirius_tasks.schemas.durations import parse_moment
from sirius_tasks.web.auth import principal
from sirius_tasks.web.session import db

_DOUBLE_CLICK = timedelta(minutes=1)


def change_of() -> dict[str, Any]:
    until = request.form.get("until", "").strip() or None
    return {"state": request.form.get("state", ""), "until": until, **deletion_of()}


def deletion_of() -> dict[str, Any]:
    revision = request.form.get("revision", type=int)
    if revision is None:
        raise Refused("The form names no revision. Send it again.")
    return {"reason": request.form.get("reason", "").replace("\r\n", "\n"), "revision": revision}


def would_change(finding: FindingView, change: dict[str, Any]) -> bool:
    """False for the finding's present state with no new reason or expiry. Saving that would erase those that it has."""
    return finding.state != change["state"] or _reason_of(change) not in (None, finding.reason) or bool(change["until"])


def is_own_repeat(finding: FindingView, change: dict[str, Any]) -> bool:
    """Whether this very change is the finding's latest, as after a double click."""
    latest = (finding.state, finding.reason, finding.triaged_by)
    return latest == (change["state"], _reason_of(change), principal().name) and _has_expiry(finding, change["until"])


def _has_expiry(finding: FindingView, until: str | None) -> bool:
    """A duration gives another time with each click, so it counts as the same only just after the change."""
    if until is None or finding.triaged_at is None:
        return True
    try:
        same = parse_moment(until, finding.triaged_at) == finding.until
    except ValueError:
        return False
    return same and database_time(db()) - finding.triaged_at < _DOUBLE_CLICK


def keeping_expiry(finding: FindingView, change: dict[str, Any]) -> dict[str, Any]:
    """A finding whose state stays as it is keeps its expiry, and its reason, unless a new one was typed."""
    if finding.state != change["state"]:
        return change
    until = change["until"] or (finding.until and finding.until.isoformat())
    return change | {"until": until, "reason": change["reason"].strip() or finding.reason}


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
