"""A git server on loopback. Allow `git_server.url` in GIT_SOURCES."""

import os
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

_ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{role}_NAME": "test" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "test@example.invalid" for role in ("AUTHOR", "COMMITTER")},
}


def git(folder, *arguments):
    done = subprocess.run(["git", "-C", folder, *arguments], env=_ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


class GitServer(ThreadingHTTPServer):
    def __init__(self, root):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.root = root
        self.url = f"http://127.0.0.1:{self.server_port}/"
        self.requests = []
        self.redirects = {}  # repository name -> URL
        self.authorization = None  # the header that every request must carry
        self.answering = threading.Event()  # clear it to make requests hang
        self.answering.set()

    def publish(self, name, files, branch="main"):
        """Commits exactly `files` (name -> text or bytes) to a branch, and returns the repository's URL."""
        folder = self.root / name
        if not folder.exists():
            folder.mkdir(parents=True)
            git(folder, "init", "--quiet", "--initial-branch=main")
        git(folder, "symbolic-ref", "HEAD", f"refs/heads/{branch}")
        for old in folder.iterdir():
            if old.name != ".git":
                shutil.rmtree(old) if old.is_dir() else old.unlink()
        for path, content in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content.encode() if isinstance(content, str) else content)
        git(folder, "add", "--all", "--force")
        git(folder, "commit", "--quiet", "--allow-empty", "--message=change")
        git(folder, "symbolic-ref", "HEAD", "refs/heads/main")
        return self.url + name

    def commit(self, name, branch="main"):
        return git(self.root / name, "rev-parse", branch)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append(self.path)
        server.answering.wait(60)
        path, _, query = self.path.partition("?")
        if target := server.redirects.get(path.removesuffix("/info/refs").strip("/")):
            return self.answer(301, {"Location": f"{target}/info/refs?{query}"})
        if server.authorization not in (None, self.headers["Authorization"]):
            return self.answer(401, {"WWW-Authenticate": "Basic"})
        request = {
            "GIT_PROJECT_ROOT": str(server.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
        }
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = subprocess.run(["git", "http-backend"], input=body, env=_ENVIRONMENT | request, capture_output=True)
        head, _, content = reply.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return self.answer(int(headers.pop("Status", "200")[:3]), headers, content)

    do_POST = do_GET

    def answer(self, status, headers, content=b""):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def git_server(tmp_path_factory):
    with GitServer(tmp_path_factory.mktemp("git")) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.answering.set()
        server.shutdown()
