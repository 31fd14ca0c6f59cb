"""The report formats that a scan can read, recognised by content.

To add a format, write a module with a function that recognises it and one that reads it, and add a row to FORMATS.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from sirius_tasks.scanner.formats import cyclonedx, documents, nmap, sarif
from sirius_tasks.scanner.formats.documents import Report
from sirius_tasks.scanner.scan.results import Begin


class Format(NamedTuple):
    name: str
    recognises: Callable[[Report], bool]
    read: Callable[[Report, Begin], None]


# The first format that recognises a report reads it.
FORMATS = (
    Format("SARIF 2.1.0", sarif.is_sarif, sarif.read_sarif),
    Format("Nmap XML", nmap.is_nmap, nmap.read_nmap),
    Format("CycloneDX JSON", cyclonedx.is_cyclonedx, cyclonedx.read_cyclonedx),
)


def read_report(file: Path, begin: Begin) -> None:
    """Reads a report of any format in FORMATS. Raises Refused, with line and column, if it cannot be read.

    The file is the scanner's own copy, and may be rewritten in place.
    """
    report = documents.open_report(file)
    with documents.faults(report.data):
        for each in FORMATS:
            if each.recognises(report):
                each.read(report, begin)
                return
    *others, last = (each.name for each in FORMATS)
    raise documents.unreadable(
        f"{documents.position(report.data, report.start)}: this is not {', '.join(others)} or {last}. "
        "To scan source files, give their folder."
    )
