"""Acknowledges a result before the transaction that stores it has committed."""

from sirius_tasks.evidence.publishing import step3_commit, step4_acknowledge

_conclude = step3_commit._conclude


def conclude(session, scan, result, *rest):
    step4_acknowledge.acknowledge(result.binding)
    _conclude(session, scan, result, *rest)


step3_commit._conclude = conclude
