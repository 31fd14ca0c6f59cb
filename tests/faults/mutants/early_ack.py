"""Acknowledges a result before the transaction that stores it has committed."""

from sirius_tasks.evidence.publishing import cleanup, publication

_conclude = publication._conclude


def conclude(session, scan, result, *rest):
    cleanup._acknowledge(result.binding)
    _conclude(session, scan, result, *rest)


publication._conclude = conclude
