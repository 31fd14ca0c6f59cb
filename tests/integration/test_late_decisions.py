"""A scan is published with the decisions that were given while its findings were being stored."""

import random

import pytest
from sqlalchemy import delete

from sirius_tasks.evidence import services
from sirius_tasks.evidence.models import Finding
from sirius_tasks.evidence.publishing.step2_insert import Insertion
from sirius_tasks.evidence.scan_settings import report_of
from tests.support.tracking import ADMIN, History

STATES = ("open", "needs_review", "accepted_risk", "false_positive", "fixed")


def outcome(history, scan):
    findings, report = history.findings(scan), report_of(scan)
    records = [services.get_finding(history.session, ADMIN, each.id).changes for each in findings]
    return (
        [
            (each.path, each.line, each.state, each.reason, each.new, each.triaged_at, each.revision)
            for each in findings
        ],
        [[(change.action, change.state) for change in changes] for changes in records],
        sorted(scan.counts, key=str),
        (report.carried, report.lapsed, report.expired, report.marks),
    )


@pytest.mark.parametrize("seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.more) for seed in range(4, 16))])
def test_late_decisions_give_what_earlier_ones_would_have(session, monkeypatch, seed):
    draw, history = random.Random(seed), History(session)
    files = {f"{name}.py": f"def {name}(x):\n    y = x\n    run(y, shell=True)\n" for name in "abcde"}
    files |= {"twins.py": "run(x, shell=True)\n" * 4, "quiet.py": "run(z, shell=True)  # quiet\n"}
    branch = {"new.py": "go()\nrun(new, shell=True)\nstop()\n"}
    main = history.scan(files)
    earlier = [main, history.scan(files | branch, ref="pr/9")]
    changed = files | branch | {"moved.py": files["a.py"], "b.py": files["b.py"].replace("y = x", "y = input()")}
    changed |= {"twins.py": "run(x, shell=True)\n" * draw.choice((3, 4))}
    del changed["a.py"]

    def decide():
        for scan in earlier:
            for state in draw.sample(STATES, 2):
                history.decide(scan, *draw.sample(range(9), 4), state=state, reason=f"Reason {draw.random()}")

    def finish_late(insertion, finish=Insertion.finish):
        finish(insertion)
        decide()
        insertion.catch_up()

    if seed % 4:
        decide()
    options = {"ref": "pr/1", "baseline": main} if seed % 2 else {}
    with monkeypatch.context() as patch:
        patch.setattr(Insertion, "finish", finish_late)
        late = history.scan(changed, **options)
    found = outcome(history, late)
    late.published_at = None  # so that the next scan is not matched with it
    session.execute(delete(Finding).where(late.holds(Finding.id)))
    assert found == outcome(history, history.scan(changed, **options))
    assert found[-1][0] > 0
