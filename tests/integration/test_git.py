import base64
import os
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from sirius_tasks.core.errors import Refused, Unavailable
from sirius_tasks.core.git import Description, check_allowed, clone, describe, is_git_url, repository_identity
from sirius_tasks.core.settings import get_settings
from tests.support.git import git


@pytest.fixture
def allow(monkeypatch):
    def allow(*prefixes):
        monkeypatch.setenv("SIRIUS_TASKS_GIT_SOURCES", ",".join(prefixes))
        get_settings.cache_clear()

    yield allow
    get_settings.cache_clear()


@pytest.fixture
def server(git_server, allow):
    allow(git_server.url + "team")
    return git_server


def refusal(url, branch=None, **limits):
    with pytest.raises(Refused) as caught, clone(url, branch, **limits):
        pass
    return caught.value


@pytest.mark.parametrize(
    "url",
    [
        "https://forge.invalid.other.invalid/team/x",
        "https://forge.invalid@other.invalid/team/x",
        "https://forge.invalid:8443/team/x",
        "http://forge.invalid/team/x",
        "https://forge.invalid/team-b/x",
        "https://forge.invalid/team/../other/x",
        "https://forge.invalid/team/%2e%2e/other",
        "https://forge.invalid/team/..;/other",
        "https://forge.invalid/team\\..\\other",
        "https://forge.invalid/team/x?y",
        "https://forge.invalid/team/x\n",
        "https://user:password@forge.invalid/team/x",
        "ssh://-oOption@forge.invalid/team/x",
        "file:///srv/team/x",
        "/srv/team/x",
        "ext::true",
        "--option",
    ],
)
def test_urls_that_only_look_allowed_are_refused(allow, url):
    allow("https://forge.invalid/team", "ssh://forge.invalid/team")
    with pytest.raises(Refused) as caught:
        check_allowed(url)
    assert "password" not in caught.value.detail


def test_spellings_of_an_allowed_repository_pass_and_are_one_repository(allow):
    allow("https://forge.invalid/team/x", "ssh://forge.invalid/team/")
    urls = ["https://FORGE.invalid:443/team/x.git", "https://forge.invalid/team/x/", "git@forge.invalid:team/x.git"]
    for url in urls:
        check_allowed(url)
    assert all(map(is_git_url, urls))
    assert set(map(repository_identity, urls)) == {"forge.invalid/team/x"}
    assert not any(map(is_git_url, ["scripts", "./a:b", "/srv/x.git"]))


def test_clone_gives_the_committed_bytes_of_a_branch_and_cleans_up(server):
    server.publish("team/a", {"x.txt": "main"})
    url = server.publish("team/a", {"x.txt": "$Id$\n", ".gitattributes": "* ident eol=crlf"}, branch="next")
    with clone(url, "next") as checkout:
        assert (checkout.folder / "x.txt").read_bytes() == b"$Id$\n"
        assert describe(checkout.folder) == Description(url, "next", server.commit("team/a", "next"))
    assert not checkout.folder.exists()
    with clone(url) as checkout:
        assert (checkout.ref, checkout.commit) == ("main", server.commit("team/a"))


def test_a_missing_repository_or_branch_is_refused(server):
    url = server.publish("team/b", {"x": "1"})
    assert "not found" in refusal(url + "-missing").detail
    assert "nowhere not found" in refusal(url, "nowhere").detail
    assert refusal(url, "--upload-pack=x").code == "bad_git_url"


def test_a_redirect_is_not_followed_but_the_git_suffix_is_tried(server):
    server.redirects["team/moved"] = server.redirects["team/moved.git"] = server.publish("private/c", {"x": "1"})
    assert "301" in refusal(server.url + "team/moved").detail
    assert not [path for path in server.requests if "private" in path]
    server.redirects["team/c"] = server.publish("team/c.git", {"x": "1"})
    with clone(server.url + "team/c") as checkout:
        assert (checkout.folder / "x").exists()


def test_submodules_and_the_hosts_git_configuration_are_ignored(server, tmp_path, monkeypatch):
    inner = server.publish("private/inner", {"x": "1"})
    url = server.publish("team/d", {".gitmodules": f'[submodule "s"]\npath = s\nurl = {inner}\n'})
    git(server.root / "team/d", "update-index", "--add", "--cacheinfo", f"160000,{server.commit('private/inner')},s")
    git(server.root / "team/d", "commit", "--message=submodule")
    (tmp_path / ".gitconfig").write_text(f'[submodule]\nrecurse = true\n[url "{inner}"]\ninsteadOf = {url}\n')
    monkeypatch.setenv("HOME", str(tmp_path))
    with clone(url) as checkout:
        assert os.listdir(checkout.folder / "s") == []
    assert not [path for path in server.requests if "private" in path]


def test_credentials_come_from_the_prefix_and_nothing_prompts(server, allow, monkeypatch):
    url = server.publish("team/e", {"x": "1"})
    monkeypatch.setattr(server, "authorization", "Basic " + base64.b64encode(b"bot:a/b").decode())
    assert "terminal prompts disabled" in refusal(url).detail
    allow(server.url.replace("://", "://bot:a%2Fb@"))
    with clone(url) as checkout:
        assert describe(checkout.folder).remote == url


def test_size_and_time_are_bounded(server):
    assert refusal(server.publish("team/packed", {"x": bytes(3 << 20)}), limit=1 << 20).code == "too_large"
    assert refusal(server.publish("team/big", {"x": os.urandom(2 << 20)}), limit=1 << 20).code == "too_large"
    server.answering.clear()
    try:
        with pytest.raises(Unavailable, match="took more than"), clone(server.url + "team/big", seconds=0.3):
            pass
    finally:
        server.answering.set()


def test_a_repository_on_a_plain_web_server_can_be_cloned(server, allow):
    server.publish("team/f", {"x": "1"})
    git(server.root / "team/f", "update-server-info")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=server.root)) as plain:
        threading.Thread(target=plain.serve_forever, args=(0.05,), daemon=True).start()
        allow(f"http://127.0.0.1:{plain.server_port}/")
        try:
            with clone(f"http://127.0.0.1:{plain.server_port}/team/f/.git") as checkout:
                assert (checkout.folder / "x").read_text() == "1"
        finally:
            plain.shutdown()


def test_describe_leaves_out_credentials_and_knows_nothing_of_a_plain_folder(tmp_path):
    assert describe(tmp_path) == Description()
    git(tmp_path, "init", "--initial-branch=trunk")
    git(tmp_path, "remote", "add", "upstream", "https://ci:token@forge.invalid/team/x.git")
    assert describe(tmp_path) == Description("https://forge.invalid/team/x.git", "trunk", None)
