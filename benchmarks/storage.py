"""What an unchanged rescan adds to the database, with indexes."""

import json
import random

from benchmarks.families import SEVERITIES, WORDS, running_site
from tests.support.servers import Postgres
from tests.support.site import Site

FINDINGS = 5_000
RESCANS = 3
HELP_BYTES = 600

_SIZE = """
    SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class
    WHERE relkind = 'r' AND relnamespace = 'sirius_tasks'::regnamespace AND relname NOT LIKE 'job%'
"""


def sources() -> dict[str, bytes]:
    """250 Python files, and a report on them with 50 rules. A finding has a line of code and a short message."""
    chance = random.Random(FINDINGS)
    rules = [
        {"id": f"R{number}", "help": {"text": " ".join(chance.choices(WORDS, k=200))[:HELP_BYTES]}}
        for number in range(50)
    ]
    files: dict[str, str] = {}
    results = []
    for number in range(FINDINGS):
        path, code = f"src/module{number // 20}.py", "    return {}({}_{})".format(*chance.choices(WORDS, k=2), number)
        files[path] = files.get(path, "") + f"def function{number}():\n{code}\n"
        region = {"startLine": number % 20 * 2 + 2, "snippet": {"text": code}}
        results.append(
            {
                "ruleId": f"R{number % 50}",
                "message": {"text": " ".join(chance.choices(WORDS, k=8))},
                "locations": [{"physicalLocation": {"artifactLocation": {"uri": path}, "region": region}}],
                "properties": {"severity": SEVERITIES[number % 5]},
            }
        )
    report = {"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "Bench", "rules": rules}}, "results": results}]}
    return {"report.sarif": json.dumps(report).encode()} | {f"app/{path}": it.encode() for path, it in files.items()}


def rescan_bytes(site: Site, project: str, files: dict[str, bytes]) -> float:
    names = sorted({path.partition("/")[0] for path in files})
    payload = {"project": project, "ref": "main", "sources": names, "tools": ["Bench"]}
    sizes = []
    for _ in range(1 + RESCANS):
        job = site.client().submit("evidence.publish", payload, input=files).wait()
        assert job.result["findings"] == FINDINGS, job
        sizes.append(site.sql(_SIZE)[0][0])
    return (sizes[-1] - sizes[0]) / RESCANS


def storage(postgres: Postgres, _rounds: int) -> None:
    files = sources()
    with running_site(postgres) as site:
        for name, given in {
            "the report alone": {"report.sarif": files["report.sarif"]},
            "with its tree": files,
        }.items():
            print(f"  {FINDINGS:,} findings, {name}: {rescan_bytes(site, name, given) / 1e6:.2f} MB", flush=True)
