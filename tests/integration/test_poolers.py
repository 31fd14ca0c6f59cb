"""Behind PgBouncer."""

import pytest
from sqlalchemy.orm import Session

from sirius_tasks import enqueue
from sirius_tasks.core.database import make_engine
from tests.support.engine import count_jobs, prepare, wait_for_all
from tests.support.servers import PgBouncer


@pytest.mark.parametrize("round_robin", [False, True])
def test_worker_exits_and_names_the_cause_in_transaction_mode(site, postgres, round_robin):
    waiting = prepare(site).enqueue("test.echo")
    with PgBouncer(postgres, round_robin=round_robin) as pooler:
        url = pooler.url(site.settings["DATABASE_URL"])
        engine = make_engine(url)
        with engine.connect() as first, engine.connect() as second:  # so that the pool has two server processes
            first.exec_driver_sql("SELECT 1"), second.exec_driver_sql("SELECT 1")
        engine.dispose()
        worker = site.worker(wait=False, DATABASE_URL=url)
        assert worker.wait() == 2
    assert "pooler in transaction mode" in worker.log()
    assert "Traceback" not in worker.log()
    assert site.job(waiting).revision == 1


def test_submitters_and_the_web_server_work_in_transaction_mode_and_workers_in_session_mode(site, postgres):
    direct = prepare(site).settings["DATABASE_URL"]
    with PgBouncer(postgres, round_robin=True) as pooler, PgBouncer(postgres, "session") as sessions:
        site.worker(DATABASE_URL=sessions.url(direct))
        site.web(DATABASE_URL=pooler.url(direct))
        engine = make_engine(pooler.url(direct))
        with site.client() as client, Session(engine) as first, Session(engine) as second:
            for number in range(12):
                for session in (first, second):
                    enqueue(session, "test.echo", client="pooled", key=f"{number}-{id(session)}")
                second.commit(), first.commit()
                assert client.submit("test.echo", {"n": number}, input={"a": b"a"}).wait(60).result == {"n": number}
            assert len(client.get("/v1/jobs", state="completed", client="admin")) == 12
        engine.dispose()
        wait_for_all(site)
        assert count_jobs(site, "state = 'completed'") == 36
        assert "Traceback" not in site.logs()
