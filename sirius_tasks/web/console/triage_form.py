"""The form that changes findings, for one and for many."""

from collections.abc import Callable, Sequence
from typing import Any

from flask import flash, request
from marshmallow import EXCLUDE, Schema, fields

from sirius_tasks.core.errors import Forbidden, Refused
from sirius_tasks.core.redaction import redaction_notice
from sirius_tasks.core.text import some
from sirius_tasks.evidence.findings import overlaps
from sirius_tasks.evidence.findings.overlaps import NO_END, Outcome, Wish
from sirius_tasks.schemas.evidence_enums import TriageState
from sirius_tasks.schemas.finding_queries import FindingFilter
from sirius_tasks.web.auth import principal
from sirius_tasks.web.console.formatting import exactly, words
from sirius_tasks.web.session import db


class _Seen(Schema):
    """What the page showed.

    After a conflict it keeps its `seen`, so only the buttons that set the other two fields get past.
    """

    seen = fields.AwareDateTime(required=True)
    replace_until = fields.AwareDateTime(data_key="replace")
    leave_changed = fields.Boolean(data_key="leave")


def what_was_seen() -> Any:
    return _Seen().load(request.form, unknown=EXCLUDE)


def typed_reason() -> str:
    return request.form.get("reason", "").replace("\r\n", "\n").strip()


def decide(scan_name: str, chosen: Sequence[str] | FindingFilter, one: str = "") -> None:
    """Applies the form, and says what it did. `one` is the finding's id if this is its own page."""
    state, until = request.form.get("state", ""), request.form.get("until", "").strip()
    if state not in tuple(TriageState):
        raise Refused("Choose a state.")
    wish = Wish(TriageState(state), typed_reason(), NO_END if until.lower() == NO_END else until)
    confirm(_told(overlaps.decide_as_seen(db(), principal(), scan_name, chosen, wish, **what_was_seen()), wish, one))


def _told(outcome: Outcome, wish: Wish, one: str) -> str:
    ends = [f" until {exactly(end)}" if end else "" for end in outcome.ends]
    state = words(wish.state) + (", each keeping its time" if len(ends) > 1 else "".join(ends))
    if one:
        return f"Set finding {one} to {state}." if outcome.changed else f"Finding {one} is unchanged."
    parts = [
        (outcome.changed, f"Set {some(outcome.changed, 'finding')} to {state}."),
        (outcome.already, f"{some(outcome.already, 'finding was', 'findings were')} {words(wish.state)} already."),
        (outcome.left, f"Left {some(outcome.left, 'finding')} as others have decided."),
    ]
    return " ".join(text for count, text in parts if count) or "No finding was changed."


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
