"""What can go wrong. Each fault is given its own seeded chance, and mends what it broke before it returns."""

import contextlib
import time

import psutil

from tests.faults.world import LEASE_SECONDS


def kill_worker(world, worker, chance):
    worker.kill()
    time.sleep(chance.uniform(0, 1))
    worker.start(wait=False)


def kill_pool_process(world, worker, chance):
    with contextlib.suppress(psutil.Error, IndexError):
        chance.choice(worker.family()[1:]).kill()


def freeze(world, process, chance):
    process.freeze()
    time.sleep(LEASE_SECONDS + chance.uniform(0.5, 2))
    process.thaw()


def crash(world, server, chance):
    server.kill()
    time.sleep(chance.uniform(0, 2))
    server.start()


def wipe(world, server, chance):
    server.wipe()


def restart_from_snapshot(world, valkey, chance):
    with valkey.client() as client:
        client.save()
    time.sleep(chance.uniform(1, 3))
    valkey.restart()


def cut(world, proxy, chance):
    proxy.refusing = True
    proxy.cut()
    time.sleep(chance.uniform(0, 1.5))
    proxy.refusing = False


def lose_commit(world, proxy, chance):
    lose = chance.choice([proxy.lose_answer, proxy.lose_request])
    lose(
        b"COMMIT", after=chance.choice([b"INSERT INTO effects", b"COPY sirius_tasks.findings", b"catalog_generations"])
    )


# Each fault, and what it can happen to.
FAULTS = {
    "kill a worker": (kill_worker, lambda world: world.workers),
    "kill a pool process": (kill_pool_process, lambda world: world.workers),
    "freeze a worker": (freeze, lambda world: world.workers),
    "kill a scanner": (crash, lambda world: world.scanners),
    "freeze a scanner": (freeze, lambda world: world.scanners),
    "crash PostgreSQL": (crash, lambda world: [world.postgres]),
    "wipe the broker": (wipe, lambda world: [world.broker]),
    "restart the broker": (crash, lambda world: [world.broker]),
    "wipe Valkey": (wipe, lambda world: [world.valkey]),
    "restart Valkey from a snapshot": (restart_from_snapshot, lambda world: [world.valkey]),
    "cut database connections": (cut, lambda world: [world.database_proxy]),
    "cut other connections": (cut, lambda world: world.other_proxies),
    "lose a commit": (lose_commit, lambda world: [world.database_proxy]),
}
