"""Evidence is published once, whatever fails between the steps."""

import json
from contextlib import contextmanager

import httpx
import pytest

from sirius_tasks.core.errors import Conflict
from tests.support.evidence import Project, result, sarif
from tests.support.proxy import Proxy
from tests.support.scanner_proxy import ScannerProxy, problem
from tests.support.waiting import wait_until

MANY = 50_000
SMALL = sarif(result(line=1), result(line=2))


@pytest.fixture(scope="module")
def large():
    return sarif(*(result(f"R{n % 40}", path=f"src/m{n // 100}.py", line=n % 100 + 1) for n in range(MANY)))


class Stage:
    """A worker that reaches its scanner and its database through proxies."""

    def __init__(self, site, scanner, proxy, database):
        self.site, self.scanner, self.proxy, self.database = site, scanner, proxy, database
        self.worker = site.worker(concurrency=1, SCANNER_URL=proxy.url, DATABASE_URL=database.url)

    @contextmanager
    def held(self, report, step, number=1):
        """Submits the report, and runs the block while that request of the worker's hangs."""
        reached, release = self.proxy.hold(step, number)
        job = self.project.submit(report)
        assert reached.wait(120)
        try:
            yield job
        finally:
            release.set()

    def stored(self, job):
        return tuple(
            self.site.sql(
                """SELECT count(f.id), count(DISTINCT fingerprint) FROM sirius_tasks.scans s
                   LEFT JOIN sirius_tasks.findings f ON f.scan_number = s.number WHERE s.id = :id""",
                id=job.run_id,
            )[0]
        )

    def published_once(self, job, count=MANY):
        assert job.wait(180).state == "completed", job
        scan = self.project.show(job.run_id)
        assert (scan["status"], scan["findings"], scan["gate"]["status"]) == ("complete", count, "failed")
        assert self.stored(job) == (count, count)
        return scan

    def scanner_holds(self, job):
        binding = self.site.job(job).checkpoint["binding"]
        headers = {"Authorization": f"Bearer {self.site.settings['SCANNER_TOKEN']}"}
        return self.proxy.upstream.get(f"/v1/runs/{job.run_id}/{binding['request_digest']}", headers=headers).is_success


@pytest.fixture(scope="module")
def _stage(module_site):
    module_site.set(LEASE_SECONDS=3, VALKEY_URL=None, NOTIFY_URL=None)
    scanner = module_site.scanner()
    with ScannerProxy(scanner.url) as proxy, Proxy(module_site.settings["DATABASE_URL"]) as database:
        yield Stage(module_site, scanner, proxy, database)


@pytest.fixture
def stage(_stage):
    _stage.proxy.reset()
    _stage.project = Project(_stage.site)
    for process in (_stage.scanner, _stage.worker):
        process.thaw()
        if not process.alive:
            process.start()
    return _stage


def test_the_result_is_bound_first_invisible_until_the_commit_and_acknowledged_after_it(stage):
    with stage.held(SMALL, "findings") as job:
        checkpoint = stage.site.job(job).checkpoint
        assert checkpoint["scanner_persisted"] is False
        bound = {
            "run_id",
            "request_digest",
            "result_digest",
            "artifacts_digest",
            "artifacts",
            "scanner_url",
            "expires_at",
        }
        assert bound <= checkpoint["binding"].keys()
        assert stage.project.gate(job.run_id) == "pending"
        reached, release = stage.proxy.hold("ack")
    assert reached.wait(60)
    assert stage.site.job(job).checkpoint["scanner_persisted"] is True
    assert stage.stored(job) == (2, 2)
    assert stage.scanner_holds(job)
    release.set()

    stage.published_once(job, 2)
    wait_until(lambda: not stage.project.show(job.run_id)["cleanup_pending"])
    assert not stage.scanner_holds(job)


def test_a_worker_killed_before_the_commit_is_followed_on_the_bound_result(stage, large):
    with stage.held(large, "findings", 3) as job:
        stage.worker.kill()
    assert stage.stored(job) == (0, 0)
    stage.worker.start()

    stage.published_once(job)
    assert stage.proxy.steps.count("start") == 1


def test_a_frozen_worker_is_replaced_from_another_scanners_host_and_changes_nothing_when_it_thaws(stage, large):
    with stage.held(large, "findings", 3) as job:
        stage.worker.freeze()
    other_scanner = stage.site.scanner()
    with ScannerProxy(other_scanner.url) as other:
        successor = stage.site.worker(concurrency=1, SCANNER_URL=other.url)
        scan = stage.published_once(job)
        successor.kill()
    other_scanner.stop()
    assert other.steps == []
    assert stage.proxy.steps.count("ack") >= 1
    decided = stage.project.set(stage.project.api.get(f"/v1/scans/{scan['id']}/findings")["items"][0], "ignore")

    stage.worker.thaw()
    stage.project.publish(SMALL)  # its one slot has got past the old attempt

    assert stage.stored(job) == (MANY, MANY)
    assert stage.project.detail(decided)["state"] == "ignore"


def test_a_scanner_killed_before_the_commit_scans_again(stage, large):
    with stage.held(large, "findings", 3) as job:
        stage.scanner.restart()

    stage.published_once(job)
    assert stage.proxy.steps.count("start") == 2


def test_a_frozen_scanner_publishes_nothing_until_it_thaws(stage, large):
    with stage.held(large, "findings", 3) as job:
        stage.scanner.freeze()
    assert (stage.stored(job), stage.project.gate(job.run_id)) == ((0, 0), "pending")
    stage.scanner.thaw()

    stage.published_once(job)


def test_a_commit_whose_answer_is_lost_is_not_repeated(stage, large):
    lost = stage.database.lose_answer(b"COMMIT", after=b"COPY sirius_tasks.findings")
    job = stage.project.submit(large)

    assert stage.published_once(job)["revision"] == 1
    assert lost.is_set()
    assert "findings" not in stage.proxy.steps[stage.proxy.steps.index("ack") :]


def test_a_commit_that_never_arrives_is_not_acknowledged(stage):
    lost = stage.database.lose_request(b"COMMIT", after=b"COPY sirius_tasks.findings")
    job = stage.project.submit(SMALL)

    stage.published_once(job, 2)
    assert lost.is_set()
    assert [step for step in stage.proxy.steps if step in ("findings", "ack")][:3] == ["findings", "findings", "ack"]


def test_after_a_kill_between_commit_and_acknowledgement_triage_is_intact_and_only_the_ack_follows(stage, large):
    project = stage.project
    with stage.held(large, "ack") as job:
        stage.worker.kill()
        scan = project.show(job.run_id)
        assert scan["cleanup_pending"]
        decided = project.set_all(scan, "accepted_risk", filter={"rule": "R7"})["changed"]
        with pytest.raises(Conflict) as late:
            job.cancel()
        with pytest.raises(Conflict) as active:
            project.delete(project.api.get(f"/v1/scans/{scan['id']}/findings")["items"][0])
        stage.proxy.steps.clear()
    assert (late.value.code, active.value.code) == ("cancel_too_late", "scan_job_active")
    stage.worker.start()

    scan = stage.published_once(job)
    assert (decided, scan["states"]["accepted_risk"], scan["cleanup_pending"]) == (MANY // 40, MANY // 40, False)
    assert stage.proxy.steps == ["ack"]


def test_a_404_before_the_commit_is_not_taken_for_a_cleanup(stage):
    gone = [problem(404, "unknown_run")]
    stage.proxy.intercept = lambda step, _: gone.pop() if step == "findings" and gone else None
    job = stage.project.submit(SMALL)

    stage.published_once(job, 2)
    assert job.attempt >= 2


@pytest.mark.parametrize("answer", [problem(500, "error"), httpx.Response(404, content=b"a proxy's own page")])
def test_a_failed_acknowledgement_completes_the_job_and_leaves_a_cleanup_job(stage, answer):
    stage.proxy.intercept = lambda step, _: answer if step == "ack" else None
    job = stage.project.submit(SMALL)
    assert stage.published_once(job, 2)["cleanup_pending"]
    assert stage.scanner_holds(job)

    stage.proxy.reset()

    wait_until(lambda: not stage.project.show(job.run_id)["cleanup_pending"])
    assert not stage.scanner_holds(job)
    assert set(stage.proxy.steps) == {"ack"}


def test_another_hosts_loopback_scanner_is_not_asked_in_place_of_the_bound_one(stage):
    stage.proxy.intercept = lambda step, _: problem(500, "error") if step == "ack" else None
    job = stage.project.submit(SMALL)
    stage.published_once(job, 2)
    move = (
        """UPDATE sirius_tasks.scans SET binding['scanner_host'] = '"other"' WHERE id = :id RETURNING cleanup_job_id"""
    )

    [(cleanup,)] = stage.site.sql(move, id=job.run_id)

    wait_until(lambda: "Only a worker on other" in str(stage.site.job(cleanup).error))
    assert stage.project.show(job.run_id)["cleanup_pending"]
    stage.project.api.job(cleanup).cancel()


def test_cleanup_ends_when_the_result_has_expired(stage):
    stage.proxy.intercept = lambda step, _: problem(500, "error") if step == "ack" else None
    job = stage.project.submit(SMALL)
    stage.published_once(job, 2)

    [(cleanup,)] = stage.site.sql(
        "UPDATE sirius_tasks.scans SET cleanup_until = now() WHERE id = :id RETURNING cleanup_job_id", id=job.run_id
    )

    assert not stage.project.show(job.run_id)["cleanup_pending"]
    assert stage.site.wait(cleanup).result == {"outcome": "expired"}


def test_a_busy_scanner_makes_the_job_wait_without_using_an_attempt(stage):
    refusals = [problem(503, "scanner_busy")]
    stage.proxy.intercept = lambda step, _: refusals.pop() if step == "start" and refusals else None
    job = stage.project.submit(SMALL)

    stage.published_once(job, 2)
    assert stage.proxy.steps.count("start") == 2
    assert job.attempt == 1


def test_a_cancelled_job_leaves_its_scan_incomplete_and_frees_the_spool(stage):
    with stage.held(SMALL, "findings") as job:
        job.cancel()
        assert job.wait(60).state == "cancelled"
    scan = stage.project.show(job.run_id)
    assert (scan["status"], scan["gate"]["status"], scan["job"]["state"]) == ("incomplete", "incomplete", "cancelled")
    assert stage.stored(job) == (0, 0)
    assert not stage.scanner_holds(job)


def test_the_retry_of_a_failed_job_publishes_into_the_same_scan(stage):
    stage.proxy.intercept = lambda step, _: httpx.Response(200, content=b"{}") if step == "findings" else None
    job = stage.project.submit(SMALL).wait(60)
    assert (job.state, stage.project.gate(job.run_id)) == ("failed", "incomplete")
    stage.proxy.reset()

    successor = job.retry()

    assert stage.published_once(successor, 2)["id"] == job.run_id


def test_evidence_that_is_already_there_is_never_replaced(stage):
    with stage.held(SMALL, "start") as job:
        stage.site.sql(
            "INSERT INTO sirius_tasks.artifacts VALUES (:id, 'a.cdx.json', 1, '', '', '', 1, '', 'x')", id=job.run_id
        )

    assert (job.wait(60).state, job.error["code"]) == ("failed", "scan_evidence_conflict")
    assert stage.stored(job) == (0, 0)
    assert "ack" not in stage.proxy.steps


def test_a_decision_that_is_withdrawn_during_a_publication_is_not_carried(stage):
    flaw = {"id": "CVE-2030-1", "ratings": [{"severity": "high"}], "affects": [{"ref": "pkg:pypi/left-pad@1"}]}
    sbom = json.dumps({"bomFormat": "CycloneDX", "specVersion": "1.5", "vulnerabilities": [flaw]}).encode()
    stage.project.policy(carry_triage=True)
    first = stage.published_once(stage.project.submit(sbom), 1)
    stage.project.set_all(first, "accepted_risk")
    stage.proxy.reset()
    # The SBOM is fetched after the findings have been matched and inserted.
    with stage.held(sbom, "artifacts") as job:
        stage.project.set_all(first, "open")
    assert stage.published_once(job, 1)["carried"] == 0
    assert stage.site.job(job).attempt == 1
