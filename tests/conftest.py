import gc
import os

import pytest
from hypothesis import HealthCheck, settings
from sqlalchemy.orm import Session

from sirius_tasks.core.database import make_engine
from sirius_tasks.core.settings import PREFIX, get_settings
from tests.support import forks
from tests.support.advisories import NO_OSV
from tests.support.browser import _chromium, chromium, visit  # noqa: F401
from tests.support.evidence import project, scan_site  # noqa: F401
from tests.support.git import git_server  # noqa: F401
from tests.support.scheduler import Scheduler, rank
from tests.support.servers import Postgres, RabbitMQ, Redis
from tests.support.site import ROOT, open_site

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# The tests must never reach the stack that the developer's shell points at.
for _name in [name for name in os.environ if name.startswith(PREFIX)]:
    del os.environ[_name]
os.environ[PREFIX + "OSV_URL"] = NO_OSV
# Nor take the pipeline that runs them for the one that they scan.
for _name in ("GITHUB_ACTIONS", "GITLAB_CI"):
    os.environ.pop(_name, None)
# Nor use the tools that the developer has installed.
os.environ["XDG_DATA_HOME"] = str(ROOT / ".venv" / "no-data")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: rank(item.path))


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    return Scheduler(config, log)


def pytest_collection_finish():
    gc.freeze()  # or each full garbage collection walks through all the tests and their imports
    gc.set_threshold(20_000)


@pytest.fixture(scope="session", autouse=True)
def _forks(tmp_path_factory, pytestconfig):
    own = tmp_path_factory.getbasetemp()
    with forks.enabled((own.parent if hasattr(pytestconfig, "workerinput") else own) / "forks"):
        yield


@pytest.fixture(autouse=True)
def _settings_read_anew():
    get_settings.cache_clear()


@pytest.fixture(scope="session")
def samples():
    folder = ROOT.parent / "shared" / "samples"
    if not folder.is_dir():
        pytest.skip("the public samples are not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def postgres():
    """Shared. A test that crashes PostgreSQL starts its own, with `Postgres()`."""
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def _rabbitmq():
    with RabbitMQ() as server:
        yield server


@pytest.fixture
def rabbitmq(_rabbitmq):
    """Shared, because it takes seconds to start. A test may kill it, and the next finds it running."""
    if not _rabbitmq.alive:
        _rabbitmq.start()
    _rabbitmq.wipe()
    _rabbitmq.wipe(("agent.template.sync.jobs", "engine.commands"))
    return _rabbitmq


@pytest.fixture
def valkey_url():
    with Redis() as server:
        yield server.url


@pytest.fixture
def database_url(postgres):
    url = postgres.create_database()
    yield url
    postgres.drop_database(url)


@pytest.fixture
def session(database_url):
    engine = make_engine(database_url)
    with Session(engine, expire_on_commit=False) as session:
        yield session
    engine.dispose()


@pytest.fixture
def site(tmp_path_factory, postgres):
    with open_site(tmp_path_factory.mktemp("site"), postgres) as site:
        yield site


@pytest.fixture(scope="module")
def module_site(tmp_path_factory, postgres):
    with open_site(tmp_path_factory.mktemp("site"), postgres) as site:
        yield site
