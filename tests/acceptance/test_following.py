"""`templates follow` on a local stack, and that stack's move to a running Sirius."""

import signal
import subprocess

from tests.support.catalog import take, templates
from tests.support.servers import Redis
from tests.support.stack import open_stack
from tests.support.waiting import wait_until


def test_follow_plays_the_agent_until_the_stack_attaches_to_a_sirius_that_gets_none_of_it(tmp_path):
    source, folder = tmp_path / "source", tmp_path / "agent"
    source.mkdir()
    folder.mkdir()
    (folder / "mine.yaml").write_bytes(b"mine")

    def sync(files):
        for path in source.iterdir():
            path.unlink()
        for name, content in files.items():
            (source / name).write_bytes(content)
        stack.json("templates", "sync", source)

    def holds(files):
        return {path.name: path.read_bytes() for path in folder.glob("*.yaml")} == files | {"mine.yaml": b"mine"}

    with Redis() as sirius, open_stack(tmp_path / "home") as stack:
        sync(templates(A="1", B="1"))
        assert stack.json("templates", "follow", folder, "--once")["notification"]["action"] == "notify_agents"
        assert holds(templates(A="1", B="1"))
        (folder / "A.yaml").write_bytes(b"stale")
        follower = subprocess.Popen([stack.program, "templates", "follow", folder], env=stack.environment())
        try:
            wait_until(lambda: holds(templates(A="1", B="1")))
            sync(templates(A="2"))
            wait_until(lambda: not (folder / "B.yaml").exists())
            assert holds(templates(A="2"))
        finally:
            follower.send_signal(signal.SIGTERM)
        assert follower.wait(60) == 0

        stack.json("up", VALKEY_URL=sirius.url, NOTIFY_URL=sirius.url)
        stack.json("catalog", "audit")
        assert (stack.json("templates", "list"), stack.json("sources", "list")) == ([], [])
        assert (sirius.client().keys("template:*"), take(sirius.url)) == ([], [])
        assert stack.json("templates", "follow", folder, exit_code=2)["code"] == "not_private_stack"
