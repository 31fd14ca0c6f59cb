"""Tracebacks and log lines of failed attempts, and the real OpenTelemetry and Sentry SDKs in a real worker."""

import json
import subprocess
import sys

import pytest

from tests.support.engine import attempts, enqueue_many, prepare
from tests.support.scanner import github_token
from tests.support.waiting import wait_until

# The exporters keep what they get in memory only for as long as it takes to append it to a file for the test.
TELEMETRY = """
import json, os
import sentry_sdk
from opentelemetry import trace
from opentelemetry.instrumentation.celery import CeleryInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

def keep(name, text):
    with open(os.path.join(os.path.dirname(__file__), name), "a") as file:
        file.write(text + "\\n")

class Exporter(InMemorySpanExporter):
    def export(self, spans):
        for span in spans:
            keep("spans", span.to_json(indent=None))
        return super().export(spans)

class Transport(sentry_sdk.transport.Transport):
    def capture_envelope(self, envelope):
        if event := envelope.get_event():
            keep("events", json.dumps(event, default=str))

provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(Exporter()))
trace.set_tracer_provider(provider)
CeleryInstrumentor().instrument()
sentry_sdk.init(dsn="http://key@127.0.0.1:1/1", transport=Transport)
"""

KINDS = """
import asyncio, logging, os, signal, time
import sentry_sdk, telemetry
from opentelemetry import trace
from sirius_tasks import Backoff, Defer, PermanentError, job

log = logging.getLogger("shop")

def charge(message):
    raise ValueError(message)

@job("seen.fail", attempts=2, backoff=Backoff(0.01))
def fail(run):
    for number in range(run.payload.get("lines", 1)):
        log.warning("line %d of %s %s", number, run.id, run.payload.get("text", ""))
    sentry_sdk.add_breadcrumb(category="own", message=str(run.id))
    if user := run.payload.get("user"):
        sentry_sdk.set_user({"id": user})
        sentry_sdk.get_current_scope().set_tag("customer", user)
    charge(run.payload.get("text", "declined"))

@job("seen.together", attempts=1)
async def together(run):
    sentry_sdk.set_user({"id": str(run.id)})
    log.warning("before %s", run.id)
    await asyncio.sleep(0.2)
    with trace.get_tracer("shop").start_as_current_span("inside-async", attributes={"job": str(run.id)}):
        log.warning("after %s", run.id)
    fail.delay()

@job("seen.parent")
def parent(run):
    with trace.get_tracer("shop").start_as_current_span("inside"):
        return fail.delay().id

@job("seen.hang", attempts=1, timeout=2)
def hang(run):
    log.warning("about to hang")
    time.sleep(60)

@job("seen.die", attempts=1)
def die(run):
    os.kill(os.getpid(), signal.SIGKILL)

@job("seen.defer", deadline=1)
def defer(run):
    raise Defer(0.3)

@job("seen.stuck", attempts=1, timeout=2)
def stuck(run):
    log.warning("about to ignore it")
    while True:
        try:
            time.sleep(61)
        except BaseException:
            pass

def refuse(session, job):
    if job.state == "completed":
        raise KeyError("in the hook")

@job("seen.hook", attempts=1, on_end=refuse)
def hook(run):
    log.warning("the handler is done")

@job("seen.deep", attempts=1)
def deep(run, depth=0):
    try:
        return deep.handler(run, depth + 1) if depth < 200 else charge("x " * 500_000)
    except ValueError as error:
        raise ValueError(f"level {depth} " + "y " * 5000) from error
"""

SUBMITTER = """
import telemetry
from celery import Celery
from opentelemetry import trace
import os, seen_kinds
from sirius_tasks import Client

def remote():
    pass

tracer = trace.get_tracer("shop")
with tracer.start_as_current_span("request-delay"):
    seen_kinds.parent.delay()
with tracer.start_as_current_span("request-http"):
    Client().submit("seen.parent")
with tracer.start_as_current_span("request-message"):
    app = Celery(broker=os.environ["SIRIUS_TASKS_BROKER_URL"])
    app.task(name="seen.parent")(remote).apply_async(queue="sirius_tasks.submit")
"""


@pytest.fixture(scope="module")
def site(module_site):
    for name, source in {"telemetry": TELEMETRY, "seen_kinds": KINDS}.items():
        (module_site.folder / f"{name}.py").write_text(source)
    worker = prepare(module_site, IMPORTS="seen_kinds").worker(concurrency=1, wait=False)
    module_site.web(IMPORTS=None)  # it has no OpenTelemetry, and passes a trace on all the same
    worker.wait_ready()
    return module_site


def exported(site, name):
    file = site.folder / name
    return [json.loads(line) for line in file.read_text().split("\n")[:-1]] if file.exists() else []


def events_of(site, job, count):
    def found():
        return [event for event in exported(site, "events") if event.get("tags", {}).get("job.id") == str(job.id)]

    wait_until(lambda: len(found()) >= count, what=site.logs)
    return found()


def test_failed_attempt_keeps_its_redacted_traceback_and_last_lines_for_the_cli_api_and_console(site, visit):
    token = github_token("seen")
    job = site.wait(site.enqueue("seen.fail", {"lines": 50, "text": f"<b>{token}\x1b[2J"}))
    shown = site.cli("jobs", "show", job.id).stdout
    answers = site.client().get(f"/v1/jobs/{job.id}/attempts")
    page = visit(f"/jobs/{job.id}").locator("main").inner_text()
    for text in (shown, page, *(each["traceback"] + each["log"] for each in answers)):
        for expected in ("in fail", "in charge", "ValueError: <b>[REDACTED]", "WARNING shop: line 49 of", "line 30 of"):
            assert expected in text
        assert [unwanted for unwanted in (token, "line 29 of", "runner.py") if unwanted in text] == []
    assert len(answers) == 2
    assert "\x1b" not in shown
    assert token not in json.dumps([events_of(site, job, 2), exported(site, "spans")])


@pytest.mark.parametrize(
    ("kind", "in_traceback", "in_log"),
    [
        ("seen.hang", "time.sleep(60)", "about to hang"),
        ("seen.stuck", "time.sleep(61)", "about to ignore it"),
        ("seen.hook", "in the hook", "the handler is done"),
    ],
)
def test_timeout_and_failed_hook_show_where_they_happened(site, kind, in_traceback, in_log):
    job = site.wait(site.enqueue(kind))
    [attempt] = attempts(site, job)
    assert in_traceback in attempt.traceback
    assert in_log in attempt.log
    assert len(events_of(site, job, 1)) == 1


def test_traceback_is_bounded_and_keeps_its_end(site):
    [attempt] = attempts(site, site.wait(site.enqueue("seen.deep")))
    assert len(attempt.traceback) < 10_100
    assert attempt.traceback.splitlines()[-1].startswith("ValueError: level 0")


def test_sentry_gets_one_event_for_each_failure_and_nothing_of_one_job_on_anothers(site):
    first, *others = enqueue_many(site, "seen.fail", [{"user": "ada"}, *[{}] * 10])
    for job in (first, *others):
        site.wait(job)
    assert [(event["user"], event["tags"]["customer"]) for event in events_of(site, first, 2)] == [
        ({"id": "ada"}, "ada")
    ] * 2
    for job in others:
        events = events_of(site, job, 2)
        assert [int(event["tags"]["job.attempt"]) for event in events] == [1, 2]
        for event in events:
            assert event["exception"]["values"][-1]["type"] == "ValueError"
            assert ("user" in event, "customer" in event["tags"]) == (False, False)
            lines = [crumb["message"] for crumb in event["breadcrumbs"]["values"] if crumb["category"] == "own"]
            assert lines == [str(job.id)]


def test_async_jobs_in_one_process_keep_their_lines_scopes_and_spans_apart(site):
    jobs = [site.wait(job) for job in enqueue_many(site, "seen.together", [{}] * 10)]
    assert sorted(job.started_at for job in jobs)[1] < min(job.ended_at for job in jobs)
    for job in jobs:
        [attempt], [event] = attempts(site, job), events_of(site, job, 1)
        assert [line.partition("shop: ")[2] for line in attempt.log.splitlines()] == [
            f"before {job.id}",
            f"after {job.id}",
        ]
        assert "await enqueue_async" in attempt.traceback
        assert event["user"] == {"id": str(job.id)}
    spans = exported(site, "spans")
    owners = {span["context"]["span_id"]: span["attributes"].get("messaging.message.id") for span in spans}
    inner = {span["attributes"]["job"]: owners[span["parent_id"]] for span in spans if span["name"] == "inside-async"}
    assert inner == {str(job.id): str(job.id) for job in jobs}


def test_sentry_hears_of_a_lost_worker_and_a_missed_deadline_but_not_of_deferrals(site):
    for kind, code in {"seen.die": "worker_lost", "seen.defer": "deadline_exceeded"}.items():
        job = site.wait(site.enqueue(kind))
        assert [event["tags"]["job.error"] for event in events_of(site, job, 1)] == [code]
    assert all("job.id" in event.get("tags", {}) for event in exported(site, "events"))


def test_submitters_trace_goes_on_in_one_span_for_each_attempt_and_wake_ups_make_none(site):
    environment = site.environment(URL=site.url, TOKEN=site.admin_token)
    subprocess.run([sys.executable, "-c", SUBMITTER], env=environment, check=True, timeout=120)

    def trace_of(request):
        spans = exported(site, "spans")
        [root] = [span for span in spans if span["name"] == request]
        return [span for span in spans if span["context"]["trace_id"] == root["context"]["trace_id"]]

    for request in ("request-delay", "request-http", "request-message"):
        wait_until(lambda request=request: sum(span["name"] == "seen.fail" for span in trace_of(request)) == 2)
        names = {span["context"]["span_id"]: span["name"] for span in trace_of(request)}
        links = sorted((names[span["parent_id"]], span["name"]) for span in trace_of(request) if span["parent_id"])
        submitted = [(request, "seen.parent")]
        if request == "request-message":
            submitted = [("apply_async/seen.parent", "seen.parent"), (request, "apply_async/seen.parent")]
        assert links == sorted([*submitted, ("seen.parent", "inside"), *[("inside", "seen.fail")] * 2])
        for span in trace_of(request):
            assert (span["status"]["status_code"] == "ERROR") == (span["name"] == "seen.fail")

    ours = [span for span in exported(site, "spans") if not span["name"].startswith(("request", "inside", "apply_"))]
    assert all(span["attributes"]["messaging.system"] == "sirius_tasks" for span in ours)
