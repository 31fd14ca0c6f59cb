"""All that the API, the console and the metrics may ask of the evidence family.

A function that takes a principal checks its scope and project itself. The caller commits.
"""

from sirius_tasks.evidence.access import READ_ALL, READ_SCOPES
from sirius_tasks.evidence.components import list_components, unreported_components
from sirius_tasks.evidence.coverage import list_unexamined
from sirius_tasks.evidence.exports.artifacts import read_sbom
from sirius_tasks.evidence.exports.files import export_scan
from sirius_tasks.evidence.findings.details import Change, FindingDetail, advise, get_finding, list_deletions
from sirius_tasks.evidence.findings.diffs import absence_of, diff_findings, diff_scans
from sirius_tasks.evidence.findings.fix_groups import group_findings
from sirius_tasks.evidence.findings.listing import FindingView, count_findings, list_findings
from sirius_tasks.evidence.findings.marks import list_marks
from sirius_tasks.evidence.findings.triage import delete_finding, set_state, set_states
from sirius_tasks.evidence.follow_up.all_findings import list_all_findings
from sirius_tasks.evidence.follow_up.main_gates import hidden_main_refs, main_gates
from sirius_tasks.evidence.follow_up.register import export_decisions, list_decisions
from sirius_tasks.evidence.leaks.deciding import decide_secret
from sirius_tasks.evidence.leaks.listing import list_secrets
from sirius_tasks.evidence.leaks.searches import plan_search
from sirius_tasks.evidence.policy.policies import (
    ProjectPolicy,
    get_default_policy,
    get_policy,
    set_default_policy,
    set_policy,
)
from sirius_tasks.evidence.policy.projects import (
    get_project,
    list_projects,
    list_refs,
    newest_scan,
    project_changes,
    trend,
)
from sirius_tasks.evidence.policy.unmatched import unmatched_entries
from sirius_tasks.evidence.publishing.rescans import list_rescans
from sirius_tasks.evidence.scans import ScanSummary, cleanup_pending_count, delete_scan, get_scan, list_scans

__all__ = [
    "READ_ALL",
    "READ_SCOPES",
    "Change",
    "FindingDetail",
    "FindingView",
    "ProjectPolicy",
    "ScanSummary",
    "absence_of",
    "advise",
    "cleanup_pending_count",
    "count_findings",
    "decide_secret",
    "delete_finding",
    "delete_scan",
    "diff_findings",
    "diff_scans",
    "export_decisions",
    "export_scan",
    "get_default_policy",
    "get_finding",
    "get_policy",
    "get_project",
    "get_scan",
    "group_findings",
    "hidden_main_refs",
    "list_all_findings",
    "list_components",
    "list_decisions",
    "list_deletions",
    "list_findings",
    "list_marks",
    "list_projects",
    "list_refs",
    "list_rescans",
    "list_scans",
    "list_secrets",
    "list_unexamined",
    "main_gates",
    "newest_scan",
    "plan_search",
    "project_changes",
    "read_sbom",
    "set_default_policy",
    "set_policy",
    "set_state",
    "set_states",
    "trend",
    "unmatched_entries",
    "unreported_components",
]
