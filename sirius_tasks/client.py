"""The HTTP client."""

import json as jsonlib
import math
import re
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from datetime import datetime, timedelta
from typing import IO, Any, Self, TypedDict, Unpack
from urllib.parse import quote
from uuid import UUID, uuid4

import httpx

from sirius_tasks.core import archives, errors, tracing
from sirius_tasks.core.json_values import as_text
from sirius_tasks.core.network.outgoing import FAILURES, NOT_SENT, connection_options, describe_failure
from sirius_tasks.core.settings import PREFIX, get_settings, read_settings
from sirius_tasks.schemas.job_state import JobState

FIRST_CONTACT_SECONDS = 5.0
POLL_SECONDS = 20.0
_TIMEOUT = httpx.Timeout(300, connect=10)
_USUAL_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_ARCHIVE_IN_MEMORY = 64 << 20
_REFUSALS = {each.status: each for each in (errors.Unauthorized, errors.Forbidden, errors.NotFound, errors.Conflict)}


class SubmitOptions(TypedDict, total=False):
    priority: int
    run_at: datetime | None
    delay: float | timedelta | None
    concurrency_key: str | None
    after: Any  # a job or its id, or several
    on_failure: str | None


class Client:
    """Talks to the API at `url` with `token`, by default SIRIUS_TASKS_URL and SIRIUS_TASKS_TOKEN.

    A 4xx answer raises `Refused` or a subclass, with the server's `code` and `detail`. A server that is out of reach
    raises `Unavailable`. Once the server has answered, requests that are safe to repeat are retried for
    `patience` seconds. Before that they give up after five, since the address is more likely wrong.
    """

    def __init__(self, url: str | None = None, token: str | None = None, *, patience: float = 120) -> None:
        if url is None:
            url, token = get_settings().require("url"), token or get_settings().token
        # Send SIRIUS_TASKS_TOKEN only to the server in SIRIUS_TASKS_URL.
        elif token is None and url == get_settings().url:
            token = get_settings().token
        given = read_settings({PREFIX + "URL": url, PREFIX + "TOKEN": token or ""})
        if given.token is None or not (given.token.isascii() and given.token.isprintable()):
            raise errors.Unauthorized(f"{PREFIX}TOKEN holds no token. Make one with: sirius-tasks tokens create")
        address = httpx.URL(given.require("url"))
        self.url = str(address.copy_with(userinfo=b"")).rstrip("/")
        self._patience = patience
        self._reached = False
        self._http = httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {given.token}"},
            timeout=_TIMEOUT,
            **connection_options(self.url),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def submit(
        self,
        kind: str,
        payload: Any = None,
        *,
        key: str | None = None,
        input: archives.Files | None = None,
        **options: Unpack[SubmitOptions],
    ) -> "RemoteJob":
        """Submits a job and returns once it is accepted. `input` is a folder, paths, or {name: Path or bytes}."""
        body = {"kind": kind, "payload": {} if payload is None else payload, **_submit_options(options)}
        headers = key_header(key)
        if input is not None:
            with tempfile.SpooledTemporaryFile(_ARCHIVE_IN_MEMORY) as archive:
                archives.pack(input, archive)
                body["input"] = self.request("POST", "/v1/inputs", archive=archive, repeatable=True)["id"]
        return RemoteJob(self, self.request("POST", "/v1/jobs", json=body, headers=headers, repeatable=True))

    def submit_many(
        self, kind: str, payloads: Iterable[Any], *, key: str | None = None, **options: Unpack[SubmitOptions]
    ) -> list[str]:
        """Submits a job for each payload, all or none, and returns their ids. `key` stands for the whole batch."""
        body = {"kind": kind, "payloads": list(payloads), **_submit_options(options)}
        answer = self.request("POST", "/v1/jobs/batch", json=body, headers=key_header(key), repeatable=True)
        return list(answer["ids"])

    def job(self, job_id: str | UUID) -> "RemoteJob":
        """The job with this id, or the latest one of the adopted task that Celery knows by it."""
        if job_id and not _USUAL_UUID.fullmatch(str(job_id)):  # Celery's id may be any text, which a path cannot hold
            for found in self.get("/v1/jobs", id=job_id, limit=1):
                if found["task_id"] == job_id:
                    return RemoteJob(self, found)
            try:
                job_id = UUID(str(job_id))
            except ValueError:
                detail = f"There is no job {job_id}. See: sirius-tasks jobs list"
                raise errors.NotFound(detail, code="job_not_found") from None
        return RemoteJob(self, self.get(f"/v1/jobs/{segment(job_id)}"))

    def retry_jobs(self, *, dry_run: bool = False, **filters: Any) -> dict[str, Any]:
        """Retries the jobs that match the filters of `GET /v1/jobs`, and returns how many there were."""
        return dict(self.request("POST", "/v1/jobs/retry", json=_bulk_request(filters, dry_run)))

    def cancel_jobs(self, *, dry_run: bool = False, **filters: Any) -> dict[str, Any]:
        return dict(self.request("POST", "/v1/jobs/cancel", json=_bulk_request(filters, dry_run)))

    def pause(self, kind: str, reason: str = "") -> dict[str, Any]:
        return dict(self.request("POST", f"/v1/kinds/{segment(kind)}/pause", json={"reason": reason}, repeatable=True))

    def resume(self, kind: str) -> dict[str, Any]:
        return dict(self.request("POST", f"/v1/kinds/{segment(kind)}/resume", repeatable=True))

    def get(self, path: str, /, **params: Any) -> Any:
        """The JSON at `path`. A parameter that is None is left out, and a list is repeated."""
        return self.request("GET", path, params=params)

    def request(self, method: str, path: str, **options: Any) -> Any:
        """Any call of the API, with the options of `stream`. Returns the answer's JSON, or None where it is empty."""
        response = self._send(method, path, stream=False, **options)
        try:
            return response.json() if response.content else None
        except ValueError:
            raise self._foreign(response) from None

    @contextmanager
    def stream(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        """A successful answer whose body is not read yet, for downloads: use its `iter_bytes()`.

        Options: `params`, `json`, `headers`, and `repeatable`, which by default only a GET is.
        """
        try:
            with closing(self._send(method, path, stream=True, **options)) as response:
                yield response
        except httpx.RequestError as error:
            raise self._unreachable(error) from None

    def _send(
        self,
        method: str,
        path: str,
        *,
        stream: bool,
        params: Mapping[str, Any] | None = None,
        json: Any = None,
        archive: IO[bytes] | None = None,
        headers: Mapping[str, str | bytes] | None = None,
        repeatable: bool = False,
        give_up_at: float = math.inf,
    ) -> httpx.Response:
        fields: dict[str, Any] = {**tracing.to_headers(tracing.current_trace()), **(headers or {})}
        body = None if json is None else _encode(json)
        if body or archive:
            fields["Content-Type"] = "application/json" if body else "application/gzip"
        query = {name: value for name, value in (params or {}).items() if value is not None}
        repeatable = repeatable or method == "GET"
        pauses = self._pauses(give_up_at)
        while True:
            try:
                content = body if archive is None else _from_start(archive, fields)
                request = self._http.build_request(method, path, params=query or None, headers=fields, content=content)
                return self._checked(self._http.send(request, stream=stream))
            except (UnicodeError, httpx.InvalidURL) as error:
                raise errors.Refused(f"An argument cannot be sent in an address: {error}.") from None
            except (*FAILURES, errors.Unavailable) as error:
                never_sent = isinstance(error, NOT_SENT)
                if not (repeatable or never_sent) or (pause := next(pauses, None)) is None:
                    raise error if isinstance(error, errors.Unavailable) else self._unreachable(error) from None
                time.sleep(pause)

    def _pauses(self, give_up_at: float) -> Iterator[float]:
        end = time.monotonic() + (self._patience if self._reached else min(self._patience, FIRST_CONTACT_SECONDS))
        pause = 0.05
        while time.monotonic() < min(end, give_up_at):
            yield pause
            pause = min(2 * pause, 1)

    def _checked(self, response: httpx.Response) -> httpx.Response:
        if response.is_success:
            self._reached = True
            return response
        response.read()
        try:
            problem = response.json()
            code, detail = problem["code"], problem["detail"]
        except (ValueError, KeyError, TypeError):
            raise self._foreign(response) from None
        if response.is_client_error:
            raise _REFUSALS.get(response.status_code, errors.Refused)(detail, code=code)
        raise (errors.Unavailable if response.status_code == 503 else errors.TaskError)(detail, code=code)

    def _foreign(self, response: httpx.Response) -> errors.TaskError:
        """The error for a response that is not from our API, such as a proxy's."""
        kind = errors.Unavailable if response.status_code in (429, 502, 503, 504) else errors.TaskError
        return kind(
            f"{self.url} answered {response.status_code} {response.reason_phrase}, and not as sirius-tasks does. "
            f"Check {PREFIX}URL and any proxy in between.",
            code="bad_answer",
        )

    def _unreachable(self, error: Exception) -> errors.Unavailable:
        cause = str(error).rstrip(".") or type(error).__name__
        fault = describe_failure(error) if isinstance(error, NOT_SENT) else f"is out of reach: {cause}"
        return errors.Unavailable(
            f"{self.url} {fault}. Check {PREFIX}URL and that the server runs.",
            code="server_unreachable",
        )


class RemoteJob(dict[str, Any]):
    """A job as the API last gave it. Its fields read as `job.state` or `job["state"]`."""

    id: str
    kind: str
    state: str
    attempt: int
    revision: int
    progress: dict[str, Any] | None
    result: Any
    error: dict[str, Any] | None
    waiting: dict[str, Any] | None

    def __init__(self, client: Client, document: Mapping[str, Any]) -> None:
        super().__init__(document)
        self._client = client

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None

    @property
    def ended(self) -> bool:
        return JobState(self.state).ended

    def wait(self, timeout: float | None = None, *, watch: Callable[[Self], None] | None = None) -> Self:
        """Returns the job once it has ended in any state. After `timeout` it raises `TimeoutError`; the job goes on.

        `watch` is called with the job about twice a second.
        """
        end = time.monotonic() + (math.inf if timeout is None else timeout)
        while not self.ended:
            asked = time.monotonic()
            seconds = max(0, min(0.5 if watch else POLL_SECONDS, end - asked))
            try:
                params = {"wait": round(seconds, 3)}
                self.update(self._client.request("GET", f"/v1/jobs/{self.id}", params=params, give_up_at=end))
            except errors.Unavailable:
                if time.monotonic() < end:
                    raise
            if watch:
                watch(self)
            if not self.ended:
                if time.monotonic() >= end:
                    raise TimeoutError(f"The job {self.id} was last seen {self.state}.")
                # A server with too many waiting requests answers at once.
                time.sleep(max(0, asked + min(seconds, 0.5) - time.monotonic()))
        return self

    def cancel(self) -> Self:
        self.update(self._client.request("POST", f"/v1/jobs/{self.id}/cancel", repeatable=True))
        return self

    def retry(self) -> "RemoteJob":
        """The successor of a job that failed or was cancelled."""
        return RemoteJob(self._client, self._client.request("POST", f"/v1/jobs/{self.id}/retry", repeatable=True))


def segment(value: object) -> str:
    """A user's text as one part of a path: `client.get(f"/v1/projects/{segment(name)}")`."""
    if not str(value):
        raise errors.Refused("A name or id is empty. Give one.")
    # httpx would resolve a part that is "." or "..".
    return quote(str(value), safe="", errors="replace").replace(".", "%2E")


def _submit_options(options: SubmitOptions) -> dict[str, Any]:
    body: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    if isinstance(body.get("delay"), timedelta):
        body["delay"] = body["delay"].total_seconds()
    if "after" in body:
        is_one = hasattr(after := body["after"], "id") or isinstance(after, str | UUID)
        body["after"] = [getattr(each, "id", each) for each in ([after] if is_one else after)]
    return body


def _bulk_request(filters: Mapping[str, Any], dry_run: bool) -> dict[str, Any]:
    body = {name: value for name, value in filters.items() if value is not None}
    lists = {name: [body[name]] for name in ("kind", "state") if isinstance(body.get(name), str)}
    return {**body, **lists, "dry_run": dry_run}


def key_header(key: str | None) -> dict[str, bytes]:
    # Without a key of the caller's, a random one lets a request whose answer was lost be sent again safely.
    key = f"auto-{uuid4()}" if key is None else key
    if not (isinstance(key, str) and key and key == key.strip() and key.isprintable()):
        raise errors.Refused("key: it must be printable text that is not empty, with no space at either end.")
    return {"Idempotency-Key": key.encode()}


def _encode(document: Any) -> bytes:
    try:
        return jsonlib.dumps(document, separators=(",", ":"), default=as_text).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise errors.Refused(f"The request cannot be written as JSON: {error}.") from None


def _from_start(archive: IO[bytes], headers: dict[str, Any]) -> Iterator[bytes]:
    headers["Content-Length"] = str(archive.seek(0, 2))
    archive.seek(0)
    return iter(lambda: archive.read(1 << 20), b"")
