"""Real PostgreSQL, Redis and RabbitMQ from the system's binaries, on free loopback ports."""

import itertools
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path

import kombu.pools
import psycopg2
import redis

from sirius_tasks.core.database import make_engine
from sirius_tasks.core.schema_version import migrate
from sirius_tasks.operations.binaries import postgres_program, valkey_server
from tests.support.ports import free_port
from tests.support.processes import Process, listening

OUR_QUEUES = [*(f"sirius_tasks.queue.{name}" for name in ("default", "catalog", "evidence")), "sirius_tasks.submit"]


def _folder_in_memory():
    """None where there is no such folder, or only a small one as in a container."""
    return "/dev/shm" if os.path.isdir("/dev/shm") and shutil.disk_usage("/dev/shm").free > 4 << 30 else None


class Server(Process):
    """Use it in a `with` block. `kill()` is a crash, and `start()` brings it back with its data."""

    def __init__(self, parent=None):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="sirius-tasks-test-", dir=parent))

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)


class Postgres(Server):
    """Only a crash of the machine would show that it is not `durable`. Benchmarks and fault runs are."""

    def __init__(self, connections=300, durable=False, standby_of=None):
        super().__init__(None if durable else _folder_in_memory())
        self._names = itertools.count()
        self.data = self.folder / "data"
        options = {"cwd": self.folder}
        if os.geteuid() == 0:
            owner = pwd.getpwnam("nobody")
            os.chown(self.folder, owner.pw_uid, owner.pw_gid)
            options |= {"user": owner.pw_uid, "group": owner.pw_gid, "extra_groups": []}
        initdb = [postgres_program("initdb"), "-U", "test", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        if standby_of:
            initdb = [postgres_program("pg_basebackup"), "-d", standby_of.url(), "-R", "-c", "fast", "--no-sync", "-D"]
        subprocess.run([*initdb, self.data], check=True, capture_output=True, **options)
        settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", f"max_connections={connections}"]
        settings += ["dynamic_shared_memory_type=mmap"]  # a killed server leaves nothing outside its folder
        settings += [] if durable else ["fsync=off", "full_page_writes=off"]
        command = [postgres_program("postgres"), "-D", self.data, "-p", self.port, *(f"--{s}" for s in settings)]
        Process.__init__(self, command, self.folder / "log", Postgres._accepts, **options)

    def __exit__(self, *_):
        if self.alive:
            self.thaw()
            self.stop(signal.SIGQUIT)
        super().__exit__()

    def url(self, database="postgres"):
        return f"postgresql://test@127.0.0.1:{self.port}/{database}"

    def execute(self, statement):
        with closing(psycopg2.connect(self.url())) as connection:
            connection.autocommit = True
            connection.cursor().execute(statement)

    def restart_as_standby(self):
        self.kill()
        (self.data / "standby.signal").touch()
        self.start()

    def promote(self):
        self.execute("SELECT pg_promote()")

    def create_database(self, migrated=True):
        """The URL of a new database."""
        return self._create(self._migrated if migrated else "template0")

    def drop_database(self, url):
        self.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def _create(self, template):
        name = f"test_{next(self._names)}"
        self.execute(f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY FILE_COPY")
        return self.url(name)

    @cached_property
    def _migrated(self):
        url = self._create("template0")
        engine = make_engine(url)
        migrate(engine)
        engine.dispose()
        return url.rpartition("/")[2]

    def _accepts(self):
        with suppress(psycopg2.OperationalError):
            self.execute("SELECT 1")
            return True


class PgBouncer(Server):
    """In front of every database of `postgres`."""

    def __init__(self, postgres, mode="transaction", round_robin=False):
        super().__init__()
        self.folder.chmod(0o755)
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port} user=test\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\nauth_type = any\n"
            f"pool_mode = {mode}\nserver_round_robin = {round_robin:d}\n"
        )
        program = shutil.which("pgbouncer", path=os.environ["PATH"] + ":/usr/sbin")
        assert program, "PgBouncer is not installed. Run: scripts/bootstrap --tests"
        command = [program, *["--user=nobody"] * (os.geteuid() == 0), self.folder / "pgbouncer.ini"]
        Process.__init__(self, command, self.folder / "log", lambda server: listening(server.port))

    def url(self, database_url):
        return f"postgresql://test@127.0.0.1:{self.port}/{database_url.rpartition('/')[2]}"


class Redis(Server):
    """Keeps nothing on disk unless it is told to SAVE, so a restart wipes it."""

    def __init__(self):
        super().__init__()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        command = [valkey_server(), "--bind", "127.0.0.1", "--port", self.port, "--save", "", "--dir", self.folder]
        command += ["--hz", "4"]  # its housekeeping is most of what an idle one costs
        Process.__init__(self, command, self.folder / "log", lambda server: listening(server.port))

    def client(self, **options):
        return redis.Redis.from_url(self.url, **options)

    def wipe(self):
        with self.client() as client:
            client.flushall()


class RabbitMQ(Server):
    def __init__(self, erlang_arguments=""):
        super().__init__()
        self.url = f"amqp://guest:guest@127.0.0.1:{self.port}//"
        (self.folder / "rabbitmq.conf").write_text(f"listeners.tcp.1 = 127.0.0.1:{self.port}\n")
        (self.folder / "plugins").write_text("[].")
        (self.folder / "env.conf").touch()
        mapper_port = free_port()
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder),
            "LANG": "C.UTF-8",
            "ERL_EPMD_PORT": str(mapper_port),
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "RABBITMQ_CONF_ENV_FILE": str(self.folder / "env.conf"),
            "RABBITMQ_CONFIG_FILE": str(self.folder / "rabbitmq.conf"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(self.folder / "plugins"),
            "RABBITMQ_MNESIA_BASE": str(self.folder / "data"),
            "RABBITMQ_LOG_BASE": str(self.folder),
            "RABBITMQ_LOGS": "-",
            "RABBITMQ_NODENAME": f"test{self.port}@localhost",
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "+S 1:1 +sbwt none +sbwtdcpu none +sbwtdio none "
            "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1} " + erlang_arguments,
        }
        # Left alone, Erlang starts its port mapper as a daemon that outlives the test.
        self._mapper = Process(["epmd"], self.folder / "epmd.log", lambda _: listening(mapper_port), env=environment)
        # Debian's wrapper on PATH switches to the system's account and folders.
        program = shutil.which("rabbitmq-server", path="/usr/lib/rabbitmq/bin:" + os.environ["PATH"])
        assert program, "RabbitMQ is not installed. Run: scripts/bootstrap --tests"
        Process.__init__(self, [program], self.folder / "log", RabbitMQ._accepts, env=environment, cwd=self.folder)

    def __enter__(self):
        self._mapper.start()
        return super().__enter__()

    def __exit__(self, *_):
        self._mapper.kill()
        super().__exit__()

    def start(self, wait=True):
        # kombu pools connections by address for the whole process, and would hand a later test those that have died.
        kombu.pools.connections.clear()
        kombu.pools.producers.clear()
        return super().start(wait)

    def wipe(self, queues=OUR_QUEUES):
        """Deletes queues, with their messages, under their consumers."""
        with kombu.Connection(self.url) as connection:
            for queue in queues:
                connection.default_channel.queue_delete(queue)

    def _accepts(self):
        return "Server startup complete" in self.log(since_start=True) and listening(self.port)
