"""The Django and the FastAPI example, each as a real server beside a worker."""

import os

import httpx
import pytest

from tests.support.engine import count_jobs
from tests.support.ports import free_port
from tests.support.processes import listening
from tests.support.site import ROOT

DJANGO, FASTAPI = ROOT / "examples" / "django_shop", ROOT / "examples" / "fastapi_signups"


@pytest.fixture(scope="module")
def site(module_site):
    module_site.set(IMPORTS="shop.jobs,signup_jobs", VALKEY_URL=None)
    module_site.variables["PYTHONPATH"] = os.pathsep.join(map(str, (DJANGO, FASTAPI, ROOT)))
    module_site.variables["DJANGO_SETTINGS_MODULE"] = "shop.settings"
    module_site.worker(concurrency=1, wait=False)
    return module_site


def serve(site, port, *arguments):
    site.start("service", arguments, ready=lambda _: listening(port))
    return httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60)


def test_django_enqueues_in_its_own_transaction_and_a_rollback_leaves_no_job(site):
    assert site.start("migrate", [DJANGO / "manage.py", "migrate"], wait=False).wait() == 0, site.logs()
    port = free_port()
    with serve(site, port, DJANGO / "manage.py", "runserver", "--noreload", f"127.0.0.1:{port}") as shop:
        assert shop.post("/orders", data={"total": "5000"}).status_code == 402
        placed = shop.post("/orders", data={"total": "19.90"}).json()
    assert site.wait(placed["job"]).result == {"charged": "19.90"}
    assert site.sql("SELECT id, confirmed FROM shop_order") == [(placed["order"], True)]
    assert count_jobs(site, "client = 'shop'") == 1


def test_djangos_test_runner_runs_jobs_in_a_database_of_its_own(site):
    run = site.start("tests", [DJANGO / "manage.py", "test", "shop", "--noinput"], wait=False)
    assert (run.wait(), "Ran 1 test" in run.log()) == (0, True), run.log()


def test_fastapi_enqueues_in_its_own_transaction_and_a_rollback_leaves_no_job(site):
    port = free_port()
    with serve(site, port, "-m", "uvicorn", "signups:app", "--host", "127.0.0.1", "--port", port) as service:
        created = service.post("/users", params={"name": "ada"}).json()
        assert service.post("/users", params={"name": "ada"}).status_code == 409
    assert site.wait(created["job"]).state == "completed"
    assert site.sql("SELECT name, credits FROM users") == [("ada", 10)]
    assert count_jobs(site, "client = 'signups'") == 1
