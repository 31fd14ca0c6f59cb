"""gate.failed and gate.passed: the gate of a project's main ref has changed."""

from typing import Any

from sqlalchemy import select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from sirius_tasks.core.links import console_link
from sirius_tasks.evidence.findings.counts import by_severity, counts_of
from sirius_tasks.evidence.models import MainGate, Scan
from sirius_tasks.evidence.policy.main_refs import newest_on_main
from sirius_tasks.schemas.evidence_enums import GateStatus
from sirius_tasks.webhooks import EventType, emit

_VERBS = {GateStatus.PASSED: "passes again", GateStatus.FAILED: "has failed", GateStatus.INCOMPLETE: "is incomplete"}


def announce_gate(session: Session, project: str) -> None:
    """Emits an event if the main ref's gate is not what it was. Lock no further scan in this transaction afterwards."""
    session.flush()
    # The row's lock makes changes to different scans of the project take turns, so that each sees those before it.
    # A new project counts as passed: its first scan is news only if it does not pass.
    row = insert(MainGate).values(project=project, passed=True)
    locked = row.on_conflict_do_update(index_elements=[MainGate.project], set_={"passed": MainGate.passed})
    had_passed = session.scalar(locked.returning(MainGate.passed))
    finished = newest_on_main([project], Scan.gate != GateStatus.PENDING).subquery()
    standing = select(Scan).join(finished, finished.c.number == Scan.number)
    scan = session.scalar(standing.execution_options(populate_existing=True))
    if scan is None or (passed := scan.gate == GateStatus.PASSED) == had_passed:
        return
    session.execute(update(MainGate).where(MainGate.project == project).values(passed=passed))
    # The reasons of an incomplete gate may quote a tool's output, and with it the code.
    reasons = scan.gate_reasons if scan.gate == GateStatus.FAILED else []
    counting = by_severity(counts_of(scan), lambda each: each.counting)
    emit(
        session,
        EventType.GATE_PASSED if passed else EventType.GATE_FAILED,
        f"The gate of {name_of(scan)} {_VERBS[scan.gate]}.",
        describe(scan) | {"gate": scan.gate, "reasons": reasons, "counting": counting},
        project=project,
        lines=[*reasons, f"See: sirius-tasks scans show {scan.number}"],
    )


def name_of(scan: Scan) -> str:
    return f"{scan.project} ({scan.ref})" if scan.ref else scan.project


def describe(scan: Scan) -> dict[str, Any]:
    """What every event about a scan says of it."""
    url = console_link(f"/scans/{scan.number}")
    return {"scan": scan.id, "number": scan.number, "ref": scan.ref, "commit": scan.commit, "url": url}
