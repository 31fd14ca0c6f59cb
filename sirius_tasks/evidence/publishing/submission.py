"""Creates a scan's row in the transaction that submits its job, and closes it in the one that ends the job."""

from collections.abc import Sequence
from datetime import datetime

from msgspec.structs import replace
from sqlalchemy.orm import Session

from sirius_tasks.core.access import Principal, principal_of
from sirius_tasks.core.errors import Forbidden, Refused
from sirius_tasks.core.git import Checkout, check_allowed
from sirius_tasks.core.git_history import full_ref, history
from sirius_tasks.evidence.access import current_policy, lock_scan
from sirius_tasks.evidence.models import Scan
from sirius_tasks.evidence.policy.baselines import with_baseline
from sirius_tasks.evidence.policy.default_branches import may_name_default_branch, record_default_branch
from sirius_tasks.evidence.policy.gate import renew_gate
from sirius_tasks.evidence.policy.projects import ensure_project
from sirius_tasks.evidence.policy.refs import known_ancestors, place_in_history
from sirius_tasks.evidence.publishing.rescans import set_rescan
from sirius_tasks.evidence.scan_settings import ScanSettings, settings_of, to_json
from sirius_tasks.jobs import Job, Run
from sirius_tasks.schemas.evidence_enums import ScanStatus
from sirius_tasks.schemas.policies import Policy
from sirius_tasks.schemas.refs import names_a_tag
from sirius_tasks.schemas.scans import ScanRequest, ScanRequestSchema


def open_scan(session: Session, job: Job) -> None:
    request: ScanRequest = ScanRequestSchema().load(job.payload)
    principal = principal_of(session)
    principal.require("scan", project=request.project, ref=request.ref)
    _check_sources(request, job)
    ensure_project(session, request.project)
    policy = current_policy(session, request.project)
    _check_options(principal, request, policy)
    if request.every is not None and not job.retry_of:
        set_rescan(session, principal, request, job)
    if job.retry_of:
        scan = lock_scan(session, job.run_id)
    else:
        scan = _new_scan(job, request, _settings(principal, request, policy))
    scan.job_id, scan.job_state = job.id, None
    if scan.published_at is None:
        scan.status, scan.gaps = ScanStatus.PENDING, []
        renew_gate(session, scan, policy, "The scan was submitted.")
    session.add(scan)
    session.flush()
    if not job.retry_of and not request.url:
        if request.ref == request.default_branch and may_name_default_branch(principal, request.project, request.ref):
            record_default_branch(session, scan)
        _locate(session, scan, request.ancestors, request.committed_at)
        session.flush()


def close_scan(session: Session, job: Job) -> None:
    scan = session.get(Scan, job.run_id, with_for_update={"key_share": True}, populate_existing=True)
    if scan is None or scan.job_id != job.id:
        return
    scan.job_state = job.state
    if scan.published_at is None:
        cause = f"failed: {job.error['detail']}" if job.error else "was cancelled."
        scan.status, scan.gaps = ScanStatus.INCOMPLETE, [f"Nothing was published, because the job {cause}"]
        renew_gate(session, scan, current_policy(session, scan.project), "Its job ended, and had published nothing.")
    session.flush()


def _check_sources(request: ScanRequest, job: Job) -> None:
    if not request.url and not job.has_input:
        raise Refused("There is nothing to scan. Give a git URL as `url`, or send files as the job's input.")
    for url in request.url:
        check_allowed(url, request.ref)


def _check_options(principal: Principal, request: ScanRequest, policy: Policy) -> None:
    """Refuses options that go beyond the policy, unless the caller may triage. They can turn a red gate green."""
    beyond_policy = {
        "--carry-triage": request.carry_triage and not policy.carry_triage,
        "--baseline": request.baseline not in (None, policy.baseline),
    }
    for option, asked in beyond_policy.items():
        if asked and not _may_triage(principal, request):
            raise Forbidden(
                f"{principal.name} lacks the scope triage, which {option} needs. "
                "Use a token that has it, or set the option in the project's policy."
            )


def _may_triage(principal: Principal, request: ScanRequest) -> bool:
    return principal.has("triage", project=request.project, ref=request.ref)


def describe_clone(run: Run, checkout: Checkout) -> None:
    """Stores a cloned URL's commit, and with it the scan's place in history and its baseline."""
    scan, found = lock_scan(run.session, run.run_id), history(checkout.folder, checkout.commit)
    scan.ref, scan.commit = scan.ref or checkout.ref, checkout.commit
    scan.tag = bool(scan.ref) and names_a_tag(full_ref(checkout.folder, scan.ref or ""))
    if run.payload.ref is None:  # git has cloned the default branch, and the token is bound to no ref
        record_default_branch(run.session, scan)
    _locate(run.session, scan, found.ancestors if found else (), found.committed_at if found else None)
    run.commit()


def _locate(session: Session, scan: Scan, ancestors: Sequence[str], committed_at: datetime | None) -> None:
    ancestors = known_ancestors(session, scan, ancestors)
    place_in_history(session, scan, ancestors, committed_at)
    settings = settings_of(scan)
    if settings.baseline_by_policy:  # a default baseline is the main ref, which this very scan may have changed
        settings = replace(settings, baseline_name=current_policy(session, scan.project).baseline)
    scan.settings = to_json(with_baseline(session, scan, settings, ancestors))


def _settings(principal: Principal, request: ScanRequest, policy: Policy) -> ScanSettings:
    return ScanSettings(
        required_tools=policy.required_tools,
        exclusions=policy.exclusions,
        skips=policy.skips,
        severities=policy.severities,
        inline_marks=policy.inline_marks,
        carry_triage=request.carry_triage or policy.carry_triage,
        baseline_name=request.baseline or policy.baseline,
        baseline_by_policy=not (request.baseline and _may_triage(principal, request)) and policy.baseline is not None,
        baseline=None,
        modified=request.modified and not request.url,
        roots=request.roots,
    )


def _new_scan(job: Job, request: ScanRequest, settings: ScanSettings) -> Scan:
    return Scan(
        id=job.run_id,
        project=request.project,
        client=job.client,
        ref=request.ref,
        commit=request.commit,
        tag=request.tag,
        provisional=request.provisional,
        sources=[*request.sources, *filter(None, [request.tree]), *request.url],
        settings=to_json(settings),
        revision=0,
        counts=[],
        deleted=0,
    )
