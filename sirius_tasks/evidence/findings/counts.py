"""A scan's findings counted by every property that the gate uses, so that triage never has to recount them."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from sirius_tasks.evidence.models import Scan
from sirius_tasks.schemas.evidence_enums import COUNTING_STATES, SUPPRESSED_STATES, Severity, TriageState


class CountKey(NamedTuple):
    severity: Severity
    state: TriageState
    secret: bool
    excluded: bool
    new: bool | None  # None without a baseline

    @property
    def counting(self) -> bool:
        return self.state in COUNTING_STATES and not self.excluded and self.new is not False

    @property
    def suppressed(self) -> bool:
        return self.state in SUPPRESSED_STATES


Counts = Counter[CountKey]
Test = Callable[[CountKey], bool]


def counts_of(scan: Scan) -> Counts:
    return Counter(
        {
            CountKey(Severity(severity), TriageState(state), *flags): count
            for severity, state, *flags, count in scan.counts
        }
    )


def store_counts(scan: Scan, counts: Counts) -> None:
    scan.counts = [[*key, count] for key, count in counts.items() if count]


def total(counts: Counts, test: Test) -> int:
    return sum(count for key, count in counts.items() if test(key))


def by_severity(counts: Counts, test: Test = lambda _: True) -> dict[str, int]:
    totals: dict[str, int] = dict.fromkeys(Severity, 0)
    for key, count in counts.items():
        if test(key):
            totals[key.severity] += count
    return totals
