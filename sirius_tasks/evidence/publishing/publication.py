"""Steps 2 to 4 of a publication: one transaction takes the whole result, or nothing does."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from msgspec.structs import asdict, replace
from sqlalchemy import exists, insert, or_, select
from sqlalchemy.orm import Session

from sirius_tasks.core.database import database_time
from sirius_tasks.core.errors import Conflict
from sirius_tasks.core.redaction import redact
from sirius_tasks.evidence.access import current_policy, lock_scan
from sirius_tasks.evidence.findings.counts import store_tally
from sirius_tasks.evidence.findings.decisions import carry_decisions
from sirius_tasks.evidence.models import Artifact, Finding, Scan
from sirius_tasks.evidence.policy.gate import renew_gate
from sirius_tasks.evidence.publishing.binding import SealedResult, dropped_if_abandoned
from sirius_tasks.evidence.publishing.insertion import Insertion
from sirius_tasks.evidence.publishing.scanner_client import RemoteRun
from sirius_tasks.evidence.publishing.verification import verified_artifact, verified_pages
from sirius_tasks.evidence.scan_settings import ScanReport, ScanSettings, stored, terms_of
from sirius_tasks.jobs import Run
from sirius_tasks.schemas import scanner as protocol

Item = TypeVar("Item")


def persist(run: Run, result: SealedResult) -> None:
    """When this returns, the commit is known to have happened, and the job can no longer be cancelled."""
    with result.binding.connect() as remote, dropped_if_abandoned(run, remote):
        scan = _lock_empty_scan(run)
        scan.ref, scan.commit = scan.ref or result.binding.ref, result.binding.commit or scan.commit
        terms = terms_of(scan)
        baseline = _baseline(run.session, scan, terms)
        insertion = Insertion(run.session, scan, terms.exclusions, baseline)
        for batch in _one_ahead(map(insertion.prepare, verified_pages(remote, result.manifest, result.cursor))):
            insertion.add(batch)
            run.progress(insertion.tally.total(), result.manifest.summary.findings, "storing findings")
        artifacts = [_admit(run.session, scan, remote, artifact) for artifact in result.manifest.artifacts]
        carried = carry_decisions(run.session, scan, insertion.tally) if terms.carry_triage else 0
        account = _account(result.manifest, terms, insertion)
        account = replace(account, artifacts=artifacts, carried=carried, baseline=baseline.id if baseline else None)
        _conclude(run.session, scan, result, account, insertion)
        run.commit(checkpoint={"binding": stored(result.binding), "scanner_persisted": True}, protect=True)


def _lock_empty_scan(run: Run) -> Scan:
    scan = lock_scan(run.session, run.run_id)
    has_evidence = or_(exists().where(scan.holds(Finding.id)), exists().where(Artifact.scan_id == scan.id))
    if scan.published_at or run.session.scalar(select(has_evidence)):
        raise Conflict(
            f"The scan {scan.id} already has evidence, which is never replaced. Submit a new scan.",
            code="scan_evidence_conflict",
        )
    return scan


def _baseline(session: Session, scan: Scan, terms: ScanSettings) -> Scan | None:
    if terms.baseline is None or terms.is_own_baseline(scan.ref):
        return None
    return session.get(Scan, terms.baseline)


def _one_ahead(items: Iterator[Item]) -> Iterator[Item]:
    """Fetches, checks and encodes the next page while PostgreSQL stores this one."""
    pool = ThreadPoolExecutor(1)
    try:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item
    finally:
        pool.shutdown(wait=False)


def _admit(session: Session, scan: Scan, remote: RemoteRun, artifact: protocol.Artifact) -> protocol.Artifact:
    content = verified_artifact(remote, artifact)
    artifact = replace(artifact, tool=redact(artifact.tool), source=redact(artifact.source))
    session.execute(insert(Artifact).values(scan_id=scan.id, content=content, **asdict(artifact)))
    return artifact


def _account(manifest: protocol.Manifest, terms: ScanSettings, insertion: Insertion) -> ScanReport:
    summary = manifest.summary
    texts = ("name", "version", "source", "detail")
    return ScanReport(
        result_digest=manifest.result_digest,
        counts=summary.counts,
        skipped={redact(reason): count for reason, count in summary.skipped.items()},
        files=summary.files,
        tools=[
            replace(tool, **{name: redact(text) for name in texts if (text := getattr(tool, name))})
            for tool in manifest.tools
        ],
        excluded_findings=insertion.exclusions.matched,
        excluded_files=[
            0 if each.rule else sum(summary.excluded_files.get(path, 0) for path in each.paths)
            for each in terms.exclusions
        ],
    )


def _conclude(session: Session, scan: Scan, result: SealedResult, account: ScanReport, insertion: Insertion) -> None:
    policy = current_policy(session, scan.project, hold=True)
    now = database_time(session)
    present = {tool.name.casefold() for tool in account.tools if tool.outcome != "not_applicable"}
    lacking = [name for name in terms_of(scan).required_tools if name.casefold() not in present]
    scan.gaps = list(map(redact, result.manifest.gaps)) or [f"{name} is required, and did not run." for name in lacking]
    scan.status = "incomplete" if scan.gaps else "complete"
    scan.account, scan.binding = stored(account), stored(result.binding)
    scan.published_at, scan.cleanup_until = now, result.binding.expires_at
    scan.revision += 1
    store_tally(scan, insertion.tally)
    renew_gate(scan, policy)
    session.flush()
