"""Decisions that expire, and scans that are pruned."""

import csv
import io
import json
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import text
from sqlalchemy.orm import Session

from sirius_tasks.core.access import Principal
from sirius_tasks.core.database import SIDE_WORK
from sirius_tasks.core.errors import Forbidden, Refused
from sirius_tasks.evidence import services
from sirius_tasks.evidence.findings.overlaps import last_change
from sirius_tasks.evidence.follow_up.expiry import expire_decisions
from sirius_tasks.evidence.follow_up.pruning import prune_scans
from sirius_tasks.schemas.durations import parse_moment
from sirius_tasks.schemas.finding_queries import FindingFilter
from sirius_tasks.schemas.follow_up import DecisionFilter
from sirius_tasks.web.session import commit_at_once
from tests.support.evidence import result
from tests.support.tracking import ADMIN, History
from tests.support.waiting import wait_until


def accept(project, finding, until=None, state="accepted_risk"):
    body = {"state": state, "reason": "Fixed next sprint", "revision": project.detail(finding)["revision"]}
    return project.api.request("PATCH", f"/v1/findings/{finding['id']}", json=body | {"until": until})


def let_a_day_pass(database, project):
    """`database` runs SQL. Every expiry of the project comes a day closer."""
    database(
        """
        WITH decided AS (UPDATE sirius_tasks.decisions SET until = until - interval '1 day' WHERE project = :name)
        UPDATE sirius_tasks.findings SET until = until - interval '1 day'
        WHERE until IS NOT NULL AND scan_number IN (SELECT number FROM sirius_tasks.scans WHERE project = :name)
        """,
        name=project,
    )


def register(project, **query):
    return project.api.get("/v1/decisions", project=project.name, **query)["items"]


def days_until(timestamp):
    return round((datetime.fromisoformat(timestamp) - datetime.now(UTC)) / timedelta(days=1))


def test_an_acceptance_lapses_the_gate_turns_red_a_receiver_is_told_and_a_rescan_does_not_carry_it(
    site, project, receiver
):
    project.policy(carry_triage=True)
    scan = project.scan(result(), ref="main")
    hook = {"name": "told", "url": receiver.url, "events": ["decision.expired", "gate.failed"], "project": project.name}
    project.api.request("POST", "/v1/webhooks", json=hook)
    (finding,) = project.findings(scan)

    done = site.cli("findings", "set", finding["id"], "--state=accepted_risk", "--reason=Soon", "--until=5s", "--json")
    assert (done.json["gate"]["status"], done.json["state"]) == ("passed", "accepted_risk")

    # The database is asked directly, since reading the scan would renew its gate without any worker.
    gate = "SELECT gate FROM sirius_tasks.scans WHERE id = :id"
    wait_until(lambda: site.sql(gate, id=scan["id"]) == [("failed",)], 65)
    events = {event["type"]: event for event in receiver.events(2)}
    assert events["gate.failed"]["project"] == events["decision.expired"]["project"] == project.name
    (told,) = events["decision.expired"]["data"]["decisions"]
    assert (told["finding"], told["author"], told["state"]) == (finding["id"], "admin", "accepted_risk")

    rescan = project.scan(result(), ref="main")
    assert (rescan["carried"], rescan["gate"]["status"], project.states(rescan)) == (0, "failed", ["open"])
    for each in (finding, *project.findings(rescan)):
        last = project.detail(each)["changes"][-1]
        assert (last["action"], last["detail"]["decided_by"], last["reason"]) == ("expire", "admin", "Soon")
    assert "lapsed: admin had set it to accepted_risk, until" in site.cli("findings", "show", finding["id"]).stdout
    assert (register(project), len(register(project, status="expired"))) == ([], 1)
    assert len(receiver.taken()) == 2


@pytest.mark.parametrize("carry", [True, False])
def test_an_expired_decision_counts_on_main_whatever_its_baseline_and_not_in_a_pull_request(site, project, carry):
    project.policy(carry_triage=carry, baseline="main")
    both = result("R1"), result("R2")
    main = project.scan(*both, ref="main")
    accept(project, project.findings(main, rule="R1")[0], "12h")
    earlier = project.scan(*both, ref="pr/1")
    pinned = project.scan(*both, ref="main", baseline=main["id"])
    assert earlier["gate"]["status"] == pinned["gate"]["status"] == "passed"

    let_a_day_pass(site.sql, project.name)
    assert (project.gate(earlier), project.gate(pinned)) == ("passed", "failed" if carry else "passed")
    assert project.scan(*both, ref="pr/2")["gate"]["status"] == "passed"
    later = project.scan(*both, ref="main", baseline=main["id"])
    assert [each["rule"] for each in project.findings(later, counting=True)] == ["R1"]
    assert (later["gate"]["status"], later["counting"]["high"], later["new"]) == ("failed", 1, 1)

    accept(project, project.findings(main, rule="R1")[0], "30d")
    assert project.scan(*both, ref="main", baseline=main["id"])["gate"]["status"] == "passed"


def test_an_expired_decision_counts_in_a_pull_request_that_changes_or_brings_its_code(session):
    history, code = History(session), "def deploy():\n    command = 'ls'\n    run(command, shell=True)\n"
    empty, main = history.scan({"a.py": ""}), history.scan({"a.py": code})
    ids = [history.findings(main)[0].id]
    services.set_states(session, ADMIN, main.id, state="ignore", reason="Soon", until="1h", revision=1, ids=ids)
    let_a_day_pass(lambda sql, **values: session.execute(text(sql), values), history.project.name)

    def is_new(source, baseline=main, ref="pr/1"):
        return history.new(history.scan({"a.py": source, "README.md": ref}, baseline=baseline, ref=ref))

    assert is_new(code) == [False]
    assert is_new(code.replace("'ls'", "request.body")) == is_new(code, empty) == [True]
    assert is_new(code, history.scan({"a.py": code}, ref="release"), "main") == [True]


def test_an_expiry_follows_its_finding_into_another_file_and_needs_no_worker(session):
    history, code = History(session), "def deploy():\n    run(command, shell=True)\n"
    first = history.scan({"a.py": code})
    ids = [history.findings(first)[0].id]
    services.set_states(session, ADMIN, first.id, state="ignore", reason="Soon", until="1h", revision=1, ids=ids)
    moved = history.scan({"b.py": code})
    assert history.findings(moved)[0].until == history.findings(first)[0].until is not None

    let_a_day_pass(lambda sql, **values: session.execute(text(sql), values), history.project.name)
    assert services.list_decisions(session, ADMIN).items == []
    assert services.get_scan(session, ADMIN, moved.id).gate.status == "failed"
    assert history.states(history.scan({"c.py": code})) == ["open"]


READINGS = {
    "finding": lambda session, scan, name: services.get_finding(session, ADMIN, name).counting,
    "list": lambda session, scan, name: services.list_findings(session, ADMIN, scan.id).items[0].counting,
    "count": lambda session, scan, name: services.count_findings(session, ADMIN, scan.id, FindingFilter(counting=True)),
    "groups": lambda session, scan, name: services.group_findings(session, ADMIN, scan.id)[0].counting,
    "all findings": lambda session, scan, name: services.list_all_findings(session, ADMIN).items[0].counting,
    "scans": lambda session, scan, name: services.list_scans(session, ADMIN)[0].counting["high"],
    "refs": lambda session, scan, name: services.list_refs(session, ADMIN, scan.project)[0].counting["high"],
    "trend": lambda session, scan, name: services.trend(session, ADMIN, scan.project, "main")[0].counting["high"],
    "newest": lambda session, scan, name: services.newest_scan(session, ADMIN, scan.project, "main").counting["high"],
    "projects": lambda session, scan, name: services.list_projects(session, ADMIN)[0].latest.counting["high"],
    "main gates": lambda session, scan, name: services.main_gates(session, ADMIN)[0].counting["high"],
    "register": lambda session, scan, name: (
        services.list_decisions(session, ADMIN, DecisionFilter(status=("expired",))).items[0].main_status == "counting"
    ),
}


def test_every_way_of_reading_shows_an_expiry_without_a_worker(session):
    history = History(session)
    scan = history.scan({"a.py": "run(command, shell=True)\n"})
    name = history.findings(scan)[0].id
    services.set_states(session, ADMIN, scan.id, state="ignore", reason="Soon", until="1h", revision=1, ids=[name])
    let_a_day_pass(lambda sql, **values: session.execute(text(sql), values), history.project.name)

    counts = {}
    for way, read in READINGS.items():
        with session.begin_nested() as undo:
            counts[way] = read(session, scan, name)
            undo.rollback()
    assert counts == dict.fromkeys(READINGS, 1)

    seen, revision = last_change(session, ADMIN, scan.id), services.get_finding(session, ADMIN, name).revision
    expire_decisions(session)
    finding = services.get_finding(session, ADMIN, name)
    assert (finding.revision, finding.changes[-1].at) == (revision, seen)


def test_a_request_applies_an_expiry_only_for_a_permitted_caller_and_keeps_no_lock(session):
    history = History(session)
    scan = history.scan({"a.py": "run(command, shell=True)\n"})
    ids = [history.findings(scan)[0].id]
    services.set_states(session, ADMIN, scan.id, state="ignore", reason="Soon", until="1h", revision=1, ids=ids)
    let_a_day_pass(lambda sql, **values: session.execute(text(sql), values), history.project.name)
    session.commit()

    gate = text("SELECT gate FROM sirius_tasks.scans FOR UPDATE NOWAIT")
    outsider = Principal("outsider", ["read", "triage"], "another-project")
    with Session(session.get_bind(), info={SIDE_WORK: commit_at_once}) as request:
        with pytest.raises(Forbidden):
            services.get_finding(request, outsider, ids[0])
        with pytest.raises(Forbidden):
            services.set_states(request, outsider, scan.id, state="open", reason=None, revision=2, ids=ids)
        assert session.scalar(gate) == "passed"
        session.rollback()

        assert services.get_finding(request, ADMIN, ids[0]).state == "open"
        assert session.scalar(gate) == "failed"


def test_an_expiry_names_who_ended_the_decision_in_another_scan(session):
    history, files = History(session), {"a.py": "run(command, shell=True)\n"}
    branch = history.decide(history.scan(files, ref="pr/1"), 0)
    main = history.scan(files)
    bob, ids = Principal("bob", frozenset({"triage"})), [history.findings(branch)[0].id]
    services.set_states(session, bob, branch.id, state="open", revision=branch.revision, ids=ids)

    last = services.get_finding(session, ADMIN, history.findings(main)[0].id).changes[-1]
    assert (last.action, last.detail["decided_by"]) == ("expire", "admin")
    assert (last.detail["ended_by"], last.detail["ended_in"]) == ("bob", branch.number)


def test_a_decision_is_replaced_only_by_one_for_the_same_code(session):
    history = History(session)
    code = "def deploy():\n    command = {}\n    run(command, shell=True)\n"
    main = history.decide(history.scan({"a.py": code.format("'ls'")}), 0, reason="A constant")
    branch = history.decide(history.scan({"a.py": code.format("name()")}, ref="pr/1"), 0, reason="Checked")

    def reasons(*status):
        return [each.reason for each in services.list_decisions(session, ADMIN, DecisionFilter(status=status)).items]

    assert reasons("standing") == ["Checked", "A constant"]
    history.decide(branch, 0, state="open", reason=None)
    history.decide(main, 0, reason="Still a constant")
    assert (reasons("standing"), reasons("replaced")) == (["Still a constant"], ["Checked", "A constant"])


@pytest.mark.parametrize(
    ("first", "state", "then", "refs", "days"),
    [
        ("2d", "accepted_risk", "30d", (), 30),
        ("30d", "accepted_risk", "2d", (), 2),
        (None, "accepted_risk", "2d", (), 2),
        ("2d", "accepted_risk", None, (), None),
        ("2d", "fixed", None, (), 2),
        ("30d", "ignore", "2d", (), 2),
        ("30d", "open", None, (), 0),
        ("2d", "accepted_risk", "30d", ("pr/*",), 2),
    ],
)
def test_a_decision_that_is_changed_in_one_scan_has_its_new_time_in_the_others(session, first, state, then, refs, days):
    history, files = History(session), {"a.py": "def deploy():\n    run(command, shell=True)\n"}

    def decide(scan, state, until, by=ADMIN):
        (finding,) = history.findings(scan)
        services.set_state(session, by, finding.id, state=state, reason="Why", until=until, revision=finding.revision)

    decided = history.scan(files)
    decide(decided, "accepted_risk", first)
    carried, branch = history.scan(files), history.scan(files, ref="pr/1")
    decide(branch, state, then, Principal("other", frozenset({"triage"}), refs=refs))
    for scan in (decided, carried):
        (finding,) = history.findings(scan)
        assert (0 if finding.state == "open" else finding.until and days_until(finding.until.isoformat())) == days

    decide(branch, "accepted_risk", "5d")
    if days == 0:
        assert services.get_scan(session, ADMIN, carried.id).gate.status == "failed"
    else:
        assert days_until(history.findings(carried)[0].until.isoformat()) == 5


def test_reopening_a_finding_ends_its_decision_in_the_newest_scan_of_each_ref(session):
    history, files = History(session), {"a.py": "def deploy():\n    run(command, shell=True)\n"}
    superseded = history.decide(history.scan(files), 0)
    main = history.scan(files)
    known = history.scan(files, ref="pr/1", baseline=main)
    history.decide(history.scan(files, ref="pr/2"), 0, state="open", reason=None)

    assert services.get_scan(session, ADMIN, main.id).gate.status == "failed"
    # The pull request did not add the finding, so its baseline still spares it.
    assert services.get_scan(session, ADMIN, known.id).gate.status == "passed"
    assert [history.states(each) for each in (superseded, main, known)] == [["accepted_risk"], ["open"], ["open"]]


def test_a_policy_caps_new_decisions_and_those_that_stand(site, project):
    three = [result(f"R{line}", line=line) for line in (1, 2, 3)]
    scan = project.scan(*three, ref="main")
    old, short, new = project.findings(scan)
    accept(project, old)
    accept(project, short, "2d")
    done = site.cli("policy", "set", project.name, "--max-acceptance", "30D", "--carry-triage", "--json")
    assert done.json["max_acceptance"] == "30d"

    with pytest.raises(Refused, match="at most 30d") as refusal:
        accept(project, new, "31d", state="false_positive")
    assert refusal.value.code == "acceptance_too_long"
    assert days_until(project.set_all(scan, "false_positive", ids=[new["id"]])["until"]) == 30
    rescan = project.scan(*three, ref="main")
    for holders in (project.findings(scan), project.findings(rescan), register(project)[::-1]):
        assert [days_until(each["until"]) for each in holders] == [30, 2, 30]
    assert [each["rule"] for each in register(project, expires_within="7d")] == ["R2"]

    for until, state in (("soon", "ignore"), ("2020-01-01", "ignore"), ("0s", "ignore"), ("1d", "open")):
        with pytest.raises(Refused, match="until: "):
            accept(project, new, until, state)
    with pytest.raises(Refused, match="max_acceptance: Must be a duration"):
        project.policy(max_acceptance=30)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("90s", "2030-01-01T00:01:30+00:00"),
        (" 1D12h ", "2030-01-02T12:00:00+00:00"),
        ("2030-01-01", "2030-01-01T23:59:59+00:00"),
        ("2030-01-31 08:00", "2030-01-31T08:00:00+00:00"),
        ("2030-01-31T08:00+02:00", "2030-01-31T06:00:00+00:00"),
    ],
)
def test_until_takes_a_duration_a_date_or_a_time(typed, meant):
    assert parse_moment(typed, datetime(2030, 1, 1, tzinfo=UTC)).isoformat() == meant


def test_keep_scans_prunes_other_refs_but_no_baseline_and_no_decision(site, project):
    project.policy(carry_triage=True)
    refs = ("main", "main", "pr/1", "develop", "release", None)
    scans = [project.scan(result(), result("R2", path=f"{ref == 'pr/1'}.py"), ref=ref) for ref in refs]
    accept(project, project.findings(scans[2], rule="R2")[0])
    young = project.scan(result(), ref="pr/2", baseline="develop")
    age = "UPDATE sirius_tasks.scans SET published_at = now() - interval '9 days' WHERE project = :name AND id <> :id"
    site.sql(age, name=project.name, id=young["id"])

    def left_after(**policy):
        project.policy(carry_triage=True, **policy)
        with site.in_process(), site.transaction() as session:
            prune_scans(session)
        return [scan["ref"] for scan in project.api.get("/v1/scans", project=project.name)][::-1]

    assert left_after() == left_after(keep_scans="10d") == [*refs, "pr/2"]
    wait_until(lambda: left_after(keep_scans="7d") == ["main", "main", "develop", "pr/2"])
    assert [(each["rule"], each["ref"], each["author"]) for each in register(project)] == [("R2", "pr/1", "admin")]
    assert project.states(project.scan(result("R2", path="True.py"), ref="pr/1")) == ["accepted_risk"]
    assert "keep_scans" in {each["actor"] for each in project.api.get(f"/v1/projects/{project.name}/changes")}


@pytest.mark.parametrize(("baseline", "left"), [(None, 3), ("devlop", 3), ("develop", 2)])
def test_keep_scans_prunes_nothing_until_the_main_ref_is_known(session, baseline, left):
    history = History(session)
    for ref in ("develop", "develop", "pr/1"):
        history.scan({"a.py": ""}, ref=ref).published_at -= timedelta(days=9)
    history.project.policy = history.project.policy | {"keep_scans": "7d", "baseline": baseline}
    session.flush()
    prune_scans(session)
    assert len(services.list_scans(session, ADMIN, project=history.project.name)) == left


def test_exports_name_the_scan_and_each_findings_first_sighting(project):
    project.scan(result("R2", line=2), ref="pr/1", commit="c" * 40)
    first = project.scan(result("R1"), ref="main", commit="a" * 40)
    scan = project.scan(result("R1"), result("R2", line=2), ref="main", commit="b" * 40)
    about = {"project": project.name, "ref": "main", "commit": "b" * 40}

    def check(commits):
        seen = [project.detail(each)["first_seen"] for each in project.findings(scan)]
        assert [each["commit"] for each in seen] == commits
        document = json.loads(project.export(scan, "json"))
        assert [each["first_seen"]["scan"] for each in document["findings"]] == [each["scan"] for each in seen]
        rows = list(csv.DictReader(io.StringIO(project.export(scan, "csv").decode("utf-8-sig"))))
        assert [row["first_seen_commit"] for row in rows] == commits
        assert (about | {"scan_status": "complete", "gate": "failed"}).items() <= rows[0].items()
        for format in ("sarif", "github"):
            (run,) = json.loads(project.export(scan, format))["runs"]
            assert (about | {"status": "complete"}).items() <= run["properties"].items()
            times = [each["provenance"]["firstDetectionTimeUtc"] for each in run["results"]]
            assert list(map(datetime.fromisoformat, times)) == [datetime.fromisoformat(each["at"]) for each in seen]

    check([first["commit"], "b" * 40])
    project.scan(result("R2", line=2), ref="main", commit="d" * 40, committed_at="2020-01-01T00:00:00Z")
    check([first["commit"], "d" * 40])
