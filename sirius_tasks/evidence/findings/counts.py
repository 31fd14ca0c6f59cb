"""A scan's findings counted by all that the gate looks at, so that no change has to count them again."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from sirius_tasks.evidence.models import Scan
from sirius_tasks.schemas.evidence import COUNTING_STATES, SUPPRESSED_STATES
from sirius_tasks.schemas.scanner import SEVERITIES


class CountKey(NamedTuple):
    severity: str
    state: str
    secret: bool
    excluded: bool
    new: bool | None  # None without a baseline

    @property
    def counting(self) -> bool:
        return self.state in COUNTING_STATES and not self.excluded and self.new is not False

    @property
    def suppressed(self) -> bool:
        return self.state in SUPPRESSED_STATES


Tally = Counter[CountKey]
Test = Callable[[CountKey], bool]


def tally_of(scan: Scan) -> Tally:
    return Counter({CountKey(*standing): count for *standing, count in scan.tally})


def store_tally(scan: Scan, tally: Tally) -> None:
    scan.tally = [[*standing, count] for standing, count in tally.items() if count]


def total(tally: Tally, test: Test) -> int:
    return sum(count for standing, count in tally.items() if test(standing))


def by_severity(tally: Tally, test: Test = lambda _: True) -> dict[str, int]:
    counts: dict[str, int] = dict.fromkeys(SEVERITIES, 0)
    for standing, count in tally.items():
        if test(standing):
            counts[standing.severity] += count
    return counts
