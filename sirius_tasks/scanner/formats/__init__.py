"""The report formats, told apart by content."""

from pathlib import Path

import msgspec

from sirius_tasks.scanner.formats import documents
from sirius_tasks.scanner.formats.cyclonedx import read_cyclonedx, sbom_too_large
from sirius_tasks.scanner.formats.nmap import read_nmap
from sirius_tasks.scanner.formats.sarif import read_sarif
from sirius_tasks.scanner.formats.sarif_shapes import Log
from sirius_tasks.scanner.scan.results import Begin
from sirius_tasks.schemas.scanner import MAX_ARTIFACT_BYTES, sha256

_FOREIGN = "this is not SARIF 2.1.0, Nmap XML or CycloneDX JSON. To scan source files, give their folder."


def read_report(file: Path, begin: Begin) -> None:
    """Reads a file of the spool, which it may rewrite. Raises Refused with the place of a fault."""
    # Provenance is of the bytes as they came, which are about to be rewritten. Only an SBOM needs it.
    size = file.stat().st_size
    digest = sha256(file.read_bytes()) if size <= MAX_ARTIFACT_BYTES else None
    data, transcoded = documents.open_utf8(file)
    start = documents.first_character(data)
    if start is None:
        raise documents.unreadable("the file is empty. Check that the tool wrote its report.")
    if data[start] == ord("<"):
        read_nmap(data, begin, utf8=transcoded)
        return
    if data[start] != ord("{"):
        raise documents.unreadable(f"{documents.position(data, start)}: {_FOREIGN}")
    documents.replace_unstorable(data)
    with documents.faults(data):
        log = msgspec.json.decode(data, type=Log, strict=False)
        if log.bomFormat == "CycloneDX":
            if digest is None:
                raise sbom_too_large()
            read_cyclonedx(data, begin, size, digest)
        elif log.runs is not msgspec.UNSET or "sarif" in str(log.schema).lower():
            read_sarif(log, begin)
        else:
            raise documents.unreadable(f"{documents.position(data, start)}: {_FOREIGN}")
