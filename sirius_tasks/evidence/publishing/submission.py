"""Creates a scan's row in the transaction that submits its job, and closes it in the one that ends the job."""

from msgspec.structs import replace
from sqlalchemy.orm import Session

from sirius_tasks.core.access import Principal, principal_of
from sirius_tasks.core.errors import Forbidden, Refused
from sirius_tasks.core.git import check_allowed
from sirius_tasks.evidence.access import current_policy, lock_scan
from sirius_tasks.evidence.models import Scan
from sirius_tasks.evidence.policy.baselines import find_baseline
from sirius_tasks.evidence.policy.gate import renew_gate
from sirius_tasks.evidence.policy.projects import ensure_project
from sirius_tasks.evidence.scan_settings import ScanSettings, policy_of, report_of, to_json
from sirius_tasks.jobs import Job
from sirius_tasks.schemas.evidence import Policy, ScanRequest, ScanRequestSchema
from sirius_tasks.schemas.evidence_enums import ScanStatus


def open_scan(session: Session, job: Job) -> None:
    request: ScanRequest = ScanRequestSchema().load(job.payload)
    principal = principal_of(session)
    principal.require("scan")
    principal.require_project(request.project)
    _check_sources(request, job)
    policy = policy_of(ensure_project(session, request.project))
    _check_options(principal, request, policy)
    if job.retry_of:
        scan = lock_scan(session, job.run_id)
    else:
        scan = _new_scan(job, request, _settings(session, principal, request, policy))
        session.add(scan)
    scan.job_id, scan.job_state = job.id, None
    if scan.published_at is None:
        scan.status, scan.gaps = ScanStatus.PENDING, []
        renew_gate(scan, policy)
    session.flush()


def close_scan(session: Session, job: Job) -> None:
    scan = session.get(Scan, job.run_id, with_for_update={"key_share": True}, populate_existing=True)
    if scan is None or scan.job_id != job.id:
        return
    scan.job_state = job.state
    if scan.published_at is None:
        cause = f"failed: {job.error['detail']}" if job.error else "was cancelled."
        scan.status, scan.gaps = ScanStatus.INCOMPLETE, [f"Nothing was published, because the job {cause}"]
        renew_gate(scan, current_policy(session, scan.project))
    session.flush()


def _check_sources(request: ScanRequest, job: Job) -> None:
    if not request.url and not job.has_input:
        raise Refused("There is nothing to scan. Give a git URL as `url`, or send files as the job's input.")
    for url in request.url:
        check_allowed(url, request.ref)


def _check_options(principal: Principal, request: ScanRequest, policy: Policy) -> None:
    """Options that go beyond the policy need the scope `triage`, because they can turn a red gate green."""
    beyond_policy = {
        "--carry-triage": request.carry_triage and not policy.carry_triage,
        "--baseline": request.baseline not in (None, policy.baseline),
    }
    for option, asked in beyond_policy.items():
        if asked and not principal.has("triage"):
            raise Forbidden(
                f"The token {principal.name} lacks the scope triage, which {option} needs. "
                "Use a token that has it, or set the option in the project's policy."
            )


def _settings(session: Session, principal: Principal, request: ScanRequest, policy: Policy) -> ScanSettings:
    settings = ScanSettings(
        required_tools=policy.required_tools,
        exclusions=policy.exclusions,
        skips=policy.skips,
        carry_triage=request.carry_triage or policy.carry_triage,
        baseline_name=request.baseline or policy.baseline,
        baseline_by_policy=not (request.baseline and principal.has("triage")) and policy.baseline is not None,
        baseline=None,
    )
    if settings.baseline_name is None or settings.is_own_baseline(request.ref):
        return settings
    baseline = find_baseline(session, request.project, settings.baseline_name)
    if baseline is None:
        return settings
    tools = {tool.name for tool in report_of(baseline).tools if tool.outcome in ("complete", "incomplete")}
    of_ref = f" of {baseline.ref}" if baseline.ref else ""
    return replace(
        settings,
        baseline=baseline.id,
        baseline_origin=f"scan {baseline.number}{of_ref}, by {baseline.client}",
        required_tools=tuple(sorted({*policy.required_tools, *tools})),
    )


def _new_scan(job: Job, request: ScanRequest, settings: ScanSettings) -> Scan:
    return Scan(
        id=job.run_id,
        project=request.project,
        client=job.client,
        ref=request.ref,
        commit=request.commit,
        sources=[*request.sources, *filter(None, [request.tree]), *request.url],
        settings=to_json(settings),
        revision=0,
        counts=[],
        deleted=0,
    )
