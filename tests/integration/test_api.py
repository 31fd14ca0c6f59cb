"""The jobs and tokens routes, the client, and their commands, against one running site."""

import io
import json
import os
import pty
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import httpx
import pytest

from sirius_tasks import Client
from sirius_tasks.core import archives
from sirius_tasks.core.errors import Conflict, Forbidden, Refused, Unauthorized, Unavailable
from tests.support import web
from tests.support.docs import blocks
from tests.support.ports import free_port
from tests.support.proxy import Proxy
from tests.support.waiting import wait_until
from tests.support.web import LATER, problem

JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def site(module_site):
    return web.start(module_site)


@pytest.fixture(scope="module")
def http(site):
    with site.http() as http:
        yield http


@pytest.fixture(scope="module")
def client(site):
    with site.client() as client:
        yield client


def jobs_of(site, client):
    return site.sql("SELECT count(*) FROM sirius_tasks.jobs WHERE client = :client", client=client)[0][0]


def archive_of(files):
    archives.pack(files, packed := io.BytesIO())
    return packed.getvalue()


def test_a_key_gives_a_new_job_then_the_same_then_a_conflict(http):
    def post(number):
        body = {"kind": "reports.render", "payload": {"id": number}}
        return http.post("/v1/jobs", json=body, headers={"Idempotency-Key": "Größe 1".encode()})

    first, again = post(1), post(1)
    assert (first.status_code, again.status_code) == (202, 200)
    assert (again.json()["id"], again.json()["key"]) == (first.json()["id"], "Größe 1")
    problem(post(2), 409, "idempotency_conflict")
    ended = http.get(first.headers["Location"], params={"wait": 600}).json()
    assert (ended["state"], ended["attempt"], ended["result"]) == ("completed", 1, {"id": 1, "files": []})


@pytest.mark.parametrize(
    ("body", "status", "code", "named"),
    [
        (b"", 422, "bad_input", "kind"),
        (b"[]", 422, "bad_input", "Invalid input"),
        (b'{"kind": "echo"', 400, "bad_json", "line 1"),
        (b'{"kind": "\xff"}', 400, "bad_json", "JSON"),
        (b'{"kind": "nope"}', 422, "unknown_kind", "nope"),
        (b'{"kind": "echo", "paylod": {}}', 422, "bad_input", "paylod"),
        (b'{"kind": "echo", "payload": [1]}', 422, "bad_input", "payload"),
        (b'{"kind": "echo", "priority": 1e30}', 422, "bad_input", "priority"),
        (b'{"kind": "echo", "run_at": "2030-01-01T00:00"}', 422, "bad_input", "run_at"),
        (b'{"kind": "reports.render", "payload": {"id": "x"}}', 422, "invalid_payload", "id: Not a valid integer"),
        (rb'{"kind": "echo", "payload": {"a": ["\u0000"]}}', 422, "bad_input", "payload.a"),
        (rb'{"kind": "echo", "payload": {"\ud800": 1}}', 422, "bad_input", "payload"),
        (b'{"kind": "echo", "payload": {"a": NaN}}', 422, "bad_input", "payload.a"),
        (b'{"kind": "echo", "payload": {"a": %b}}' % (b"9" * 5000), 400, "bad_json", "digits"),
        (b'{"kind": "echo", "payload": {"a": %b}}' % (b"[" * 70 + b"]" * 70), 422, "bad_input", "64 levels"),
        (b"[" * 500_000, 422, "bad_input", "64 levels"),
        (b'{"kind": "echo", "payload": {"a": "%b"}}' % (b"x" * 70_000), 422, "payload_too_large", "64 KiB"),
        (b'{"kind": "echo"}' + b" " * (4 << 20), 413, "too_large", "4 MiB"),
        (b'{"kind": "echo", "payload": {"a": [%b0]}}' % (b"0," * 250_000), 422, "too_large", "250,000 values"),
        (b'{"kind": "echo"%b}' % b"".join(b',"%d":0' % n for n in range(1000)), 422, "bad_input", "There are more"),
        (b'{"%b": {"a": NaN}}' % (b"k" * 100_000), 422, "bad_input", "k: JSON has no NaN"),
    ],
    ids=lambda value: repr(value)[:50],
)
def test_bad_input_is_refused_by_name_before_a_job_exists(site, http, body, status, code, named):
    before = jobs_of(site, "admin")
    assert named in problem(http.post("/v1/jobs", content=body, headers=JSON), status, code)
    assert named in problem(http.post("/v1/jobs", content=iter([body]), headers=JSON), status, code)
    assert jobs_of(site, "admin") == before


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_body_as_windows_saves_it_is_read(http, encoding):
    body = '{"kind": "echo",\r\n"payload": {"a": "é"}}'.encode(encoding)
    assert http.post("/v1/jobs", content=body, headers=JSON).json()["payload"] == {"a": "é"}


def test_every_other_error_is_a_problem_too(http):
    problem(http.post("/v1/jobs", data={"kind": "echo"}), 415, "unsupported_media_type")
    problem(http.get("/v1/nothing"), 404, "not_found")
    problem(http.get(f"/v1/jobs/{uuid4()}"), 404, "job_not_found")
    problem(http.put("/v1/jobs"), 405, "method_not_allowed")
    problem(http.get("/v1/jobs?client=%00"), 422, "bad_input")
    problem(http.delete("/v1/tokens/a%00"), 422, "bad_input")
    problem(http.post("/v1/jobs", json={"kind": "echo"}, headers={"Idempotency-Key": ""}), 422, "bad_input")
    assert "stat: Unknown" in problem(http.get("/v1/jobs?stat=failed"), 422, "bad_input")
    assert "queued" in problem(http.get("/v1/jobs?state=done"), 422, "bad_input")
    assert http.post("/v1/jobs", json={}).json() == json.loads(blocks("api.md", "json")[0])


def test_openapi_describes_the_routes(http):
    spec = http.get("/openapi.json").json()
    assert {"200", "202", "422"} <= spec["paths"]["/v1/jobs"]["post"]["responses"].keys()
    assert spec["components"]["schemas"]["JobRequest"]["required"] == ["kind"]


def test_a_token_reads_its_own_jobs_and_a_kinds_scope_governs_the_rest(site):
    owner, other = site.client(site.token("jobs")), site.client(site.token("jobs"))
    reader, scanner = site.client(site.token("read")), site.client(site.token("read", "scan"))
    job = owner.request("POST", "/v1/jobs", json={"kind": "echo", "run_at": LATER})
    assert [each["id"] for each in owner.get("/v1/jobs")] == [job["id"]]
    assert other.get("/v1/jobs") == []
    assert reader.job(job["id"]).state == "queued"
    for refused in (
        lambda: other.job(job["id"]),
        lambda: other.get(f"/v1/jobs/{job['id']}/attempts"),
        lambda: other.get("/v1/jobs", client=job["client"]),
        lambda: other.request("POST", f"/v1/jobs/{job['id']}/cancel"),
        lambda: reader.job(job["id"]).cancel(),
        lambda: scanner.job(job["id"]).cancel(),
        lambda: scanner.job(job["id"]).retry(),
        lambda: scanner.submit("echo"),
        lambda: owner.submit("echo.scan"),
    ):
        with pytest.raises(Forbidden):
            refused()
    cancelled = owner.job(job["id"]).cancel()
    assert cancelled.state == "cancelled"
    assert cancelled.retry().wait(120).state == "completed"


def test_a_bound_token_stays_in_its_project(site, client):
    bound = site.client(site.token("admin", project="shop"))
    inside, outside = (client.submit("echo", {"project": name}) for name in ("shop", "bank"))
    own = bound.submit("echo", {"project": "shop"})
    assert [job["id"] for job in bound.get("/v1/jobs")] == [own.id, inside.id]
    for refused in (
        lambda: bound.job(outside.id),
        lambda: bound.submit("echo", {"project": "bank"}),
        lambda: bound.submit("echo"),
        lambda: bound.submit("echo.catalog", {"project": "shop"}),
        lambda: bound.request("POST", "/v1/tokens", json={"name": "wider", "scopes": ["admin"]}),
    ):
        with pytest.raises(Forbidden):
            refused()


def test_a_password_in_a_payload_is_not_shown(client):
    secret = "hunter" + "2hunter2"
    job = client.submit("echo", {"url": f"https://me:{secret}@git.example/x", "password": secret, "n": 1})
    assert secret not in json.dumps(job["payload"])
    assert job["payload"]["n"] == 1


def test_an_input_reaches_its_job_and_is_stored_encrypted(site, client, http):
    packed = archive_of({"a.txt": b"a"})
    stored = http.post("/v1/inputs", content=packed).json()["id"]
    sealed = site.sql("SELECT sealed FROM sirius_tasks.job_input_chunks WHERE input_id = :id", id=stored)
    assert sealed
    assert packed[10:30] not in b"".join(bytes(row[0]) for row in sealed)
    job = client.submit("reports.render", {"id": 1}, input={"a.txt": b"a", "b.bin": os.urandom(5 << 20)})
    assert job.wait(120).result["files"] == ["a.txt", "b.bin"]


def test_an_upload_that_no_job_takes_is_dropped(site):
    token = site.token("jobs", name="uploader")
    with pytest.raises(Refused, match="id: Missing"):
        site.client(token).submit("reports.render", input={"a.txt": b"a"})
    site.client(token).submit("echo", key="once", input={"a.txt": b"a"}).wait(120)
    site.client(token).submit("echo", key="once", input={"a.txt": b"a"})
    with pytest.raises(Conflict):
        site.client(token).submit("echo", key="once", input={"a.txt": b"b"})
    problem(site.http(token).post("/v1/inputs", content=b"not an archive"), 422, "bad_archive")
    assert site.sql("SELECT id FROM sirius_tasks.job_inputs WHERE client = 'uploader'") == []


def test_one_client_cannot_use_anothers_input(site, http):
    stored = http.post("/v1/inputs", content=archive_of({"a.txt": b"a"})).json()["id"]
    body = {"kind": "echo", "input": stored}
    problem(site.http(site.token("jobs")).post("/v1/jobs", json=body), 409, "input_gone")
    assert http.post("/v1/jobs", json=body).status_code == 202


def test_lost_answers_make_no_second_job(site):
    with Proxy(site.url) as proxy, Client(proxy.url, site.token("jobs", name="unlucky")) as client:
        client.get("/v1/jobs")
        lost = [proxy.lose_answer(to=b'"kind":"reports.render"'), proxy.lose_request(to=b"POST /v1/inputs")]
        job = client.submit("reports.render", {"id": 1}, input={"a.txt": b"a"}).wait(120)
    assert all(each.wait(10) for each in lost)
    assert (job.result["files"], jobs_of(site, "unlucky")) == (["a.txt"], 1)


def test_waiting_survives_a_restart_of_the_web_server(site, tmp_path):
    job = site.client().submit("hold", {"until": str(tmp_path / "go")})
    with pytest.raises(TimeoutError):
        job.wait(0.1)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(job.wait, 240)
        impatient = site.client().job(job.id)
        site.server.kill()
        with pytest.raises(TimeoutError):
            impatient.wait(0.2)
        (tmp_path / "go").touch()
        site.wait(job.id)
        site.server.start()
        assert waiting.result().result == {"held": True}


def test_waiting_requests_past_the_limit_are_answered_at_once(site, http):
    job = http.post("/v1/jobs", json={"kind": "echo", "run_at": LATER}).json()
    crowd = httpx.Client(base_url=site.url, headers=http.headers, timeout=120, limits=httpx.Limits())
    with crowd, ThreadPoolExecutor(140) as pool:
        waiting = [pool.submit(crowd.get, f"/v1/jobs/{job['id']}?wait=60") for _ in range(140)]
        wait_until(lambda: sum(each.done() for each in waiting) >= 140 - 96, timeout=50)
        assert http.post(f"/v1/jobs/{job['id']}/cancel").json()["state"] == "cancelled"
        assert {each.result().json()["state"] for each in waiting} == {"queued", "cancelled"}


def test_without_its_database_the_server_answers_503_and_recovers(site):
    with Proxy(site.settings["DATABASE_URL"]) as database:
        database.refusing = True
        server = site.web(DATABASE_URL=database.url)
        headers = {"Authorization": f"Bearer {site.admin_token}"}
        problem(httpx.get(f"{server.url}/v1/jobs", headers=headers), 503, "database_unavailable")
        database.refusing = False
        assert httpx.get(f"{server.url}/v1/jobs", headers=headers).status_code == 200
        # The answer goes out only after the commit, so a commit that fails is never reported as accepted.
        database.lose_request(to=b"COMMIT", after=b"INSERT INTO sirius_tasks.jobs")
        refused = httpx.post(f"{server.url}/v1/jobs", json={"kind": "echo"}, headers=headers)
        problem(refused, 503, "database_unavailable")
        assert server.stop() == 0


def test_a_client_names_a_wrong_address_or_token(site):
    with pytest.raises(Unavailable, match="out of reach"):
        Client(f"http://127.0.0.1:{free_port()}", "token", patience=0).get("/v1/jobs")
    for token in ("wrong", "", "wröng", "a\nb"):
        with pytest.raises(Unauthorized):
            Client(site.url, token).get("/v1/jobs")


def test_a_token_works_until_it_is_revoked_and_is_stored_hashed(site):
    made = site.cli("tokens", "create", "ci.bot", "--scope", "scan", "read", "--scope", "jobs,scan", "--json").json
    assert made["scopes"] == ["read", "scan", "jobs"]
    assert made["token"][-20:] not in str(site.sql("SELECT * FROM sirius_tasks.tokens"))
    assert site.http(made["token"]).get("/v1/jobs").status_code == 200
    assert all("token" not in each for each in site.client().get("/v1/tokens"))
    for body, status, code in (
        ({"name": "ci.bot", "scopes": ["read"]}, 409, "token_exists"),
        ({"name": "x", "scopes": ["raed"]}, 422, "bad_input"),
        ({"name": "x", "scopes": []}, 422, "bad_input"),
        ({"name": "a/b", "scopes": ["read"]}, 422, "bad_input"),
        ({"name": "x", "scopes": ["read"], "project": ""}, 422, "bad_input"),
        ({"name": "x", "scopes": ["read"], "project": "team/"}, 422, "bad_input"),
    ):
        problem(site.http().post("/v1/tokens", json=body), status, code)
    assert site.cli("tokens", "revoke", "ci.bot").returncode == 0
    problem(site.http(made["token"]).get("/v1/jobs"), 401, "unauthorized")
    assert site.http(site.token("read", name="ci.bot")).get("/v1/jobs").status_code == 200


@pytest.mark.parametrize(
    ("arguments", "exit_code", "expected"),
    [
        (["--json", "jobs", "submit", "echo", '{"a": 1}'], 0, {"state": "completed", "result": {"a": 1}}),
        (["jobs", "--json", "submit", "echo", "--no-wait"], 0, {"kind": "echo"}),
        (["jobs", "submit", "fail", '{"why": "no"}', "--json"], 4, {"state": "failed", "code": "permanent_error"}),
        (["jobs", "submit", "fail", '{"why": "no", "refused": 1}', "--json"], 2, {"code": "bad_input", "detail": "no"}),
        (["jobs", "submit", "nope", "--json"], 2, {"code": "unknown_kind"}),
        (["jobs", "submit", "echo", "{", "--json"], 2, {"code": "bad_input"}),
        (["jobs", "submit", "echo", "@gone", "--json"], 2, {"detail": "gone: No such file or directory."}),
        (["jobs", "submit", "echo", "@/dev/zero", "--json"], 2, {"code": "too_large"}),
        (["jobs", "submit", "echo", "--input", "gone", "--json"], 2, {"code": "bad_input"}),
        (["jobs", "submit", "echo", "--key", "", "--json"], 2, {"code": "bad_input"}),
        (["jobs", "show", "7", "--json"], 2, {"code": "job_not_found"}),
        (["jobz", "--json"], 2, {"code": "usage"}),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_a_command_gives_one_json_document_and_its_exit_code(site, arguments, exit_code, expected):
    done = site.cli(*arguments)
    assert done.returncode == exit_code, done.stderr
    assert done.json | expected == done.json


def test_a_job_is_followed_from_the_command_line(site, tmp_path):
    (tmp_path / "payload.json").write_text(json.dumps({"until": str(tmp_path / "go")}), encoding="utf-16")
    job = site.cli("jobs", "submit", "hold", f"@{tmp_path}/payload.json", "--no-wait", "--json").json
    site.wait(job["id"], "running")
    assert site.cli("jobs", "wait", job["id"], "--timeout", "0.1").returncode == 3
    assert site.cli("jobs", "cancel", job["id"]).returncode == 0
    waited = site.cli("jobs", "wait", job["id"], "--json")
    assert (waited.returncode, waited.json["state"]) == (4, "cancelled")
    (tmp_path / "go").touch()
    retried = site.cli("jobs", "retry", job["id"], "--json")
    assert (retried.returncode, retried.json["retry_of"]) == (0, job["id"])
    assert re.search(r"^1 +worker\S+ +cancelled", site.cli("jobs", "show", job["id"]).stdout, re.MULTILINE)
    listed = site.cli("jobs", "list", "--kind", "hold", "--state", "cancelled", "--json").json
    assert [each["id"] for each in listed] == [job["id"]]


def test_a_typing_mistake_is_quoted_beside_the_choices(site):
    assert '"done" is not one of queued, ' in site.cli("jobs", "list", "--state", "done").stderr
    assert ". See: sirius-tasks jobs show --help" in site.cli("jobs", "show").stderr


def test_help_cuts_no_description_short(site):
    for group in ([], ["templates"]):
        listing = site.cli(*group, "--help").stdout.partition("Show this message and exit.")[2]
        assert "delete" in listing
        assert "..." not in listing


def test_a_server_out_of_reach_is_exit_code_4(site):
    done = site.cli("jobs", "list", "--json", URL=f"http://127.0.0.1:{free_port()}")
    assert (done.returncode, done.json["code"]) == (4, "server_unreachable")


def test_a_jobs_text_cannot_steer_the_terminal(site):
    payload = json.dumps({"why": "\x1b]0;title\x07[bold]as typed[/bold]"})
    reading, terminal = pty.openpty()
    command = [sys.executable, "-m", "sirius_tasks", "jobs", "submit", "fail", payload]
    environment = site.environment(URL=site.url, TOKEN=site.admin_token)
    with subprocess.Popen(command, stdout=terminal, stderr=terminal, env=environment) as process:
        os.close(terminal)
        shown = b"".join(iter(lambda: _read(reading), b""))
    os.close(reading)
    assert process.returncode == 4
    assert b"\x1b]0;" not in shown
    assert rb"\x1b]0;title\x07[bold]as typed[/bold]" in shown


def _read(terminal):
    try:
        return os.read(terminal, 4096)
    except OSError:  # how Linux ends a terminal's output
        return b""


def imported_by(site, *arguments):
    command = [sys.executable, "-X", "importtime", "-m", "sirius_tasks", *arguments]
    environment = site.environment(URL=site.url, TOKEN=site.admin_token)
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}


def test_the_command_line_imports_little_and_nothing_of_the_server(site):
    heavy = {"sqlalchemy", "celery", "flask", "rich", "marshmallow", "supervisor", "cryptography"}
    assert imported_by(site, "--help") & (heavy | {"httpx", "typer"}) == {"typer"}
    assert imported_by(site, "jobs", "submit", "echo") & (heavy | {"httpx"}) == {"httpx"}


def test_the_examples_in_the_manual_run(site):
    def run(*command):
        environment = site.environment(URL=site.url, TOKEN=site.admin_token)
        done = subprocess.run(command, env=environment, cwd=site.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    for example in blocks("enqueuing.md", "python"):
        run(sys.executable, "-c", example)
    printed = [
        run("bash", "-euo", "pipefail", "-c", each) for each in blocks("enqueuing.md", "sh") + blocks("api.md", "sh")
    ]
    assert json.loads(printed[-2])["result"] == {"id": 6, "files": ["logo.svg"]}
    completed = "SELECT key FROM sirius_tasks.jobs WHERE key LIKE 'report-_' AND state = 'completed' ORDER BY key"
    wait_until(lambda: [key for (key,) in site.sql(completed)] == [f"report-{n}" for n in range(1, 6)], what=site.logs)
