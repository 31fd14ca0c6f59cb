"""The first page of each list across projects, with 300 projects and a million findings, and with a tenth of that."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx

from benchmarks.families import SEVERITIES, seconds
from benchmarks.report import interleave, judge
from tests.support.advisories import record, zipped
from tests.support.evidence import Project, result, sarif
from tests.support.servers import Postgres
from tests.support.site import Site, open_site

PROJECTS = 300
FINDINGS = 3_335  # in each project

LISTS = {
    "findings": "/v1/findings",
    "findings that count": "/v1/findings?counting=true&severity=high",
    "findings of a rule": "/v1/findings?rule=R7",
    "findings of a rule that none has": "/v1/findings?rule=absent",
    "secrets, of which there are none": "/v1/findings?secret=true",
    "a search with many matches": "/v1/findings?search=about+R1",
    "a search without a match": "/v1/findings?search=CVE-2030-1",
    "decisions": "/v1/decisions",
    "decisions about to expire": "/v1/decisions?expires_within=30d",
    "vulnerable components": "/v1/components?vulnerable=true",
    "the console's projects": "/projects",
    "the console's gates": "/across/gates",
    "the console's summary": "/across",
}

_SHIFT = "(copy.number - 1) * 1000000::bigint"
_OF_COPIES = "sirius_tasks.scans copy WHERE copy.number > 1"


def fill(site: Site, projects: int, findings: int) -> None:
    """Publishes and triages one project, and copies it with SQL."""
    project = Project(site, name="project")
    project.api.submit("advisories.sync", input={"PyPI/all.zip": zipped(record("B-1", "package-0"))}).wait()
    packages = [{"type": "library", "name": f"package-{n}", "purl": f"pkg:pypi/package-{n}@1.0"} for n in range(20)]
    packages = [each | {"version": "1.0"} for each in packages]
    sbom = json.dumps({"bomFormat": "CycloneDX", "specVersion": "1.5", "components": packages}).encode()
    results = (result(f"R{n % 200}", SEVERITIES[n % 5], f"src/file{n // 50}.py", n + 1) for n in range(findings))
    scan = project.publish(sarif(*results), sbom, ref="main")
    project.set_all(scan, "accepted_risk", filter={"path": "src/file0.py"}, until="10d")

    def copy(table: str, source: str, **changed: str) -> None:
        query = """
            SELECT column_name FROM information_schema.columns
            WHERE table_schema = 'sirius_tasks' AND table_name = :table AND is_identity = 'NO'
        """
        columns = [name for (name,) in site.sql(query, table=table)]
        values = ", ".join(changed.get(name, f"own.{name}") for name in columns)
        names = ", ".join(columns)
        site.sql(f"INSERT INTO sirius_tasks.{table} ({names}) SELECT {values} FROM sirius_tasks.{table} own, {source}")

    numbers = f"generate_series(2, {projects}) n"
    copy("projects", numbers, name="'project-' || n")
    copy("scans", numbers, id="gen_random_uuid()", project="'project-' || n")
    copy("artifacts", _OF_COPIES, scan_id="copy.id")
    copy("findings", f"{_OF_COPIES} ORDER BY copy.number, own.id", id=f"own.id + {_SHIFT}", scan_number="copy.number")
    ids = {name: f"own.{name} + {_SHIFT}" for name in ("tracked_id", "finding_id")}
    copy("decisions", f"{_OF_COPIES} ORDER BY copy.number", project="copy.project", scan_id="copy.id", **ids)
    site.sql("ANALYZE")


@contextmanager
def filled_site(postgres: Postgres, projects: int, findings: int) -> Iterator[Site]:
    with tempfile.TemporaryDirectory() as folder, open_site(Path(folder), postgres) as site:
        site.scanner()
        site.web()
        worker = site.worker()
        fill(site, projects, findings)
        worker.kill()
        yield site


def across(postgres: Postgres, rounds: int, projects: int = PROJECTS, findings: int = FINDINGS) -> None:
    def page(http: httpx.Client, path: str) -> float:
        return 1000 * seconds(lambda: http.get(path).raise_for_status())

    with filled_site(postgres, projects // 10, findings) as small, filled_site(postgres, projects, findings) as large:
        print(f"  {large.sql('SELECT count(*) FROM sirius_tasks.findings')[0][0]:,} findings in {projects} projects")
        with small.http() as few, large.http() as many:
            for name, path in LISTS.items():
                sizes = {f"{name}, a tenth": partial(page, few, path), name: partial(page, many, path)}
                for warm_up in sizes.values():
                    warm_up()
                tenth, whole = interleave(3 * rounds, sizes, "ms").values()
                judge(f"{name}, against a tenth", whole / tenth, at_most=3)
