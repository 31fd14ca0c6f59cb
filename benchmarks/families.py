"""The job families: publishing many findings, reading and triaging among them, and filling the catalog."""

import io
import json
import random
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import psutil

from benchmarks.report import interleave, judge
from tests.support.catalog import NMAP_SCRIPTS, template
from tests.support.servers import Postgres
from tests.support.site import Site, open_site

WORDS = ("value", "request", "buffer", "cursor", "handler", "offset", "parser", "socket", "stream", "length")
SEVERITIES = ("critical", "high", "medium", "low", "info")
ESCAPES = (("\\", "\\\\"), ("\n", "\\n"), ("\r", "\\r"), ("\t", "\\t"))
COLUMNS = (
    "id, scan_number, line, secret, truncated, severity, fingerprint, tool, rule, path, severity_source, message, "
    "snippet, cwe::text, cve::text"
)


@contextmanager
def running_site(postgres: Postgres, **settings: str) -> Iterator[Site]:
    with tempfile.TemporaryDirectory() as folder, open_site(Path(folder), postgres) as site:
        site.set(**settings)
        site.scanner()
        site.web()
        site.worker(concurrency=3)
        yield site


def write_report(file: Path, count: int, edited: bool = False) -> Path:
    """SARIF with results of 1 KB, no two alike. If `edited`, all have moved by a line, and one in fifty has changed."""
    chance = random.Random(count)

    def result(number: int) -> dict[str, Any]:
        code = "\n".join(f"    {a}_{number} = {b}({c})" for a, b, c in (chance.choices(WORDS, k=3) for _ in range(13)))
        code += "!" * (edited and number % 50 == 0)
        region = {"startLine": number % 500 + 1 + edited, "snippet": {"text": code}}
        place = {"artifactLocation": {"uri": f"src/part{number // 5000}/file{number // 50}.py"}, "region": region}
        return {
            "ruleId": f"R{number % 200}",
            "message": {"text": " ".join(chance.choices(WORDS, k=40))},
            "locations": [{"physicalLocation": place}],
            "properties": {"severity": SEVERITIES[number % 5]},
        }

    with file.open("w") as report:
        report.write('{"version":"2.1.0","runs":[{"tool":{"driver":{"name":"Bench"}},"results":[')
        report.writelines(
            "," * bool(number) + json.dumps(result(number), separators=(",", ":")) for number in range(count)
        )
        report.write("]}]}")
    return file


def scan(site: Site, report: Path, count: int, *options: str) -> dict[str, Any]:
    """Without options, this is the first scan of a new project."""
    options = options or ("--project", f"bench-{uuid.uuid4()}", "--ref", "main")
    done = site.cli("scan", report, *options, "--json", timeout=900)
    assert (done.returncode, done.json.get("status"), done.json.get("findings")) == (1, "complete", count), done
    return done.json


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def bare_copy(site: Site, rows: list[Any]) -> float:
    """Encodes the findings' values, and copies them into a table without any index."""

    def encode(value: object) -> str:
        text = str(value)
        if isinstance(value, str):
            for character, escape in ESCAPES:
                text = text.replace(character, escape)
        return text

    def copy() -> None:
        data = "".join("\t".join(map(encode, row)) + "\n" for row in rows).encode()
        with closing(site.engine.raw_connection()) as connection:
            connection.cursor().copy_expert(
                f"COPY bare ({COLUMNS.replace('::text', '')}) FROM STDIN", io.BytesIO(data), 1 << 18
            )
            connection.commit()

    site.sql("DROP TABLE IF EXISTS bare; CREATE TABLE bare (LIKE sirius_tasks.findings INCLUDING DEFAULTS)")
    return seconds(copy)


@contextmanager
def peak_memory(site: Site) -> Iterator[list[int]]:
    """The most that any one of the worker's processes had resident, sampled twenty times a second."""
    peak, done = [0], threading.Event()

    def sample() -> None:
        processes = site.processes[-1].family()
        while not done.wait(0.05):
            with suppress(psutil.Error):
                peak[0] = max(peak[0], *(process.memory_info().rss for process in processes))

    threading.Thread(target=sample, daemon=True).start()
    try:
        yield peak
    finally:
        done.set()


def findings(postgres: Postgres, rounds: int) -> None:
    with running_site(postgres) as site:
        reports = {count: write_report(site.folder / f"{count}.sarif", count) for count in (5_000, 50_000, 500_000)}
        print(f"  a result has {reports[50_000].stat().st_size // 50_000} bytes")
        scans = {50_000: scan(site, reports[50_000], 50_000)}
        rows = [tuple(row) for row in site.sql(f"SELECT {COLUMNS} FROM sirius_tasks.findings")]
        scans[5_000] = scan(site, reports[5_000], 5_000)

        def timed_scan(count: int) -> float:
            postgres.execute("CHECKPOINT")
            return seconds(lambda: scans.update({count: scan(site, reports[count], count)}))

        edited = write_report(site.folder / "edited.sarif", 50_000, edited=True)
        main = scans[50_000]
        waive_all = {"state": "accepted_risk", "reason": "Measured", "revision": main["revision"], "filter": {}}
        site.client().request("POST", f"/v1/scans/{main['id']}/triage", json=waive_all)

        def rescan() -> None:
            options = ("--project", main["project"], "--ref", "change", "--baseline", "main", "--carry-triage")
            summary = scan(site, edited, 50_000, *options)
            assert (summary["new"], summary["carried"]) == (1_000, 49_000), summary

        def timed_rescan() -> float:
            postgres.execute("CHECKPOINT")
            return seconds(rescan)

        contenders = {"bare COPY": partial(bare_copy, site, rows)}
        contenders |= {f"{count:,}": partial(timed_scan, count) for count in (50_000, 500_000)}
        contenders["rescan of 50,000"] = timed_rescan
        with peak_memory(site) as peak:
            copy, small, large, again = interleave(rounds, contenders, "s").values()
        judge("50,000 against COPY", small / copy, at_most=5)
        judge("500,000 against 50,000", large / small, at_most=12)
        judge("a rescan with baseline and carrying against a first scan", again / small, at_most=2)
        judge("the worker's memory in MB", peak[0] / 1e6, at_most=300)
        _pages_and_triage(site, {count: scans[count] for count in (5_000, 500_000)}, rounds)


def _pages_and_triage(site: Site, scans: dict[int, dict[str, Any]], rounds: int) -> None:
    api = site.client()

    def page(scan: dict[str, Any], **filters: str) -> float:
        path = f"/v1/scans/{scan['id']}/findings"
        cursor = api.get(path, limit=100, **filters)["next_cursor"]
        return 1000 * median(seconds(partial(api.get, path, limit=100, cursor=cursor, **filters)) for _ in range(30))

    def triage(scan: dict[str, Any]) -> float:
        found = api.get(f"/v1/scans/{scan['id']}/findings", limit=30, severity="low", state="open")["items"]
        body = {"state": "ignore", "reason": "Measured", "revision": 1}
        changes = (partial(api.request, "PATCH", f"/v1/findings/{each['id']}", json=body) for each in found)
        return 1000 * median(map(seconds, changes))

    # The least severe findings lie deepest in a scan.
    for name, measure in {"a page": partial(page, severity="info"), "a triage change": triage}.items():
        sizes = {f"{name} among {count:,}": partial(measure, each) for count, each in scans.items()}
        few, many = interleave(rounds, sizes, "ms").values()
        judge(f"{name}, 500,000 against 5,000", many / few, at_most=3)


def _job_seconds(site: Site, *arguments: object) -> float:
    done = site.cli(*arguments, "--json")
    assert done.returncode == 0, done
    job = site.job(done.json["job"]["id"])
    return (job.ended_at - job.started_at).total_seconds()


def catalog(postgres: Postgres, rounds: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        sources = {count: Path(folder, str(count)) for count in (1_000, 10_000)}
        for count, source in sources.items():
            source.mkdir()
            for number in range(count):
                (source / f"T{number}.yaml").write_bytes(template(f"T{number}"))
        repeats: list[float] = []

        def ingest() -> float:
            with running_site(postgres) as site:
                first, again = (_job_seconds(site, "nse", "ingest", NMAP_SCRIPTS) for _ in range(2))
            repeats.append(again)
            return first

        def sync(source: Path) -> float:
            with running_site(postgres) as site:
                return _job_seconds(site, "templates", "sync", source)

        contenders = {"first ingest": ingest, "unchanged ingest": repeats.pop}
        contenders |= {f"{count:,} templates": partial(sync, source) for count, source in sources.items()}
        first, again, few, many = interleave(rounds, contenders, "s").values()
        judge("unchanged against first", again / first, at_most=1 / 3)
        judge("10,000 against 1,000", many / few, at_most=12)
