"""The job that asks the advisor about each of its findings in turn."""

import time
from collections import Counter
from enum import StrEnum
from functools import partial
from typing import Any

from sqlalchemy.orm import Session

from sirius_tasks.advisor import model
from sirius_tasks.advisor.selection import KIND, check_findings, require_allowed, require_configured
from sirius_tasks.core.access import DATABASE_USER, Principal, principal_of
from sirius_tasks.core.database import transaction
from sirius_tasks.core.errors import NotFound
from sirius_tasks.core.settings import get_settings
from sirius_tasks.core.text import some
from sirius_tasks.evidence.services import advise, get_finding
from sirius_tasks.jobs import Backoff, Defer, Job, Limit, Run, job
from sirius_tasks.schemas.follow_up import AskPayloadSchema

# A slow model needs hours for a large job. So the job pauses after this long, and goes on with a fresh timeout.
TURN_SECONDS = 300


class Outcome(StrEnum):
    ADVISED = "advised"
    DROPPED = "dropped"  # the answer did not fit the schema
    SECRET = "secrets"  # not sent
    DELETED = "deleted"


def _check_request(session: Session, submitted: Job) -> None:
    project = submitted.payload["project"]
    require_configured(session)
    if not submitted.retry_of:
        check_findings(session, principal_of(session), project, submitted.payload["ids"])
    require_allowed(session, project)


@job(
    KIND,
    payload=AskPayloadSchema,
    scope="advise",
    attempts=8,
    backoff=Backoff(2, max=300),
    timeout=3 * TURN_SECONDS,
    limit=Limit(2),
    on_submit=_check_request,
)
def ask_advisor(run: Run) -> dict[str, Any]:
    names, began = list(dict.fromkeys(run.payload["ids"])), time.monotonic()
    outcomes: Counter[str] = Counter()
    for done, name in enumerate(names):
        if time.monotonic() - began > TURN_SECONDS:
            raise Defer(0, "The job pauses for a moment, and goes on with its next finding.")
        run.progress(done, len(names), f"asking about {name}")
        outcomes[run.step(name, partial(_ask_about, run, name))] += 1
    counts = {outcome.value: outcomes[outcome] for outcome in Outcome}
    return {"model": get_settings().advisor_model, "sent": len(run.checkpoint.get("sent", [])), **counts}


def _ask_about(run: Run, name: str) -> Outcome:
    try:
        # Not in run.session, whose transaction would stay open while the model answers.
        with transaction() as session:
            finding = get_finding(session, DATABASE_USER, name)
            require_allowed(session, finding.project)
        if finding.secret:
            return Outcome.SECRET
        before = run.checkpoint.get("sent", [])
        # Recorded first. Once a cancel has been accepted this commit fails, so nothing leaves that it did not report.
        _record_sent(run, list(dict.fromkeys([*before, name])))
        try:
            advice = model.ask(finding)
        except model.NotSent:
            _record_sent(run, before)
            raise
        if advice is None:
            return Outcome.DROPPED
        advise(run.session, Principal(get_settings().require("advisor_model"), frozenset({"advise"})), name, **advice)
    except NotFound:
        return Outcome.DELETED
    return Outcome.ADVISED


def _record_sent(run: Run, names: list[str]) -> None:
    notice = f"Already sent to the advisor, which a cancel does not undo: {some(len(names), 'finding')}"
    run.commit(checkpoint={"sent": names, "irreversible": f"{notice} ({', '.join(names)})." if names else None})
