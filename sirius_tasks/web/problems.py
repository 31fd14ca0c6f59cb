"""Every error as a problem document (RFC 9457) with a stable `code`."""

from dataclasses import dataclass, field

from flask import Response, jsonify, request
from marshmallow import ValidationError
from sqlalchemy import exc
from werkzeug import exceptions as http
from werkzeug.http import HTTP_STATUS_CODES

from sirius_tasks.core.database import DATABASE_DOWN
from sirius_tasks.core.errors import TaskError, describe_invalid
from sirius_tasks.core.logging import get_logger
from sirius_tasks.core.network.sockets import STALL_SECONDS
from sirius_tasks.core.redaction import clip, redact

MAX_DETAIL = 4000

log = get_logger(__name__)


@dataclass(frozen=True)
class Problem:
    status: int
    code: str
    detail: str
    headers: dict[str, str] = field(default_factory=dict)
    fields: tuple[str, ...] = ()  # the invalid ones

    @property
    def title(self) -> str:
        return HTTP_STATUS_CODES.get(self.status, "Error")

    def response(self) -> Response:
        response = jsonify(title=self.title, status=self.status, code=self.code, detail=self.detail)
        response.status_code, response.content_type = self.status, "application/problem+json"
        response.headers.update(self.headers)
        return response


def problem_of(error: Exception) -> Problem:
    if isinstance(error, TaskError):
        headers = {"WWW-Authenticate": "Bearer"} if error.status == 401 else {}
        return Problem(error.status, error.code, _shown(error.detail), headers)
    if isinstance(error, ValidationError):
        return Problem(422, "bad_input", _shown(describe_invalid(error)), fields=tuple(error.normalized_messages()))
    if isinstance(error, http.HTTPException):
        return _http_problem(error)
    if isinstance(error, (*DATABASE_DOWN, exc.TimeoutError)):
        log.warning("database unavailable", error=str(error))
        detail = "The database is out of reach or busy. Try again shortly."
        return Problem(503, "database_unavailable", detail, {"Retry-After": "2"})
    if isinstance(error, exc.DataError):
        return Problem(422, "bad_input", "A value is out of the range that the database can hold. Check the request.")
    log.error("request failed", method=request.method, path=request.path, exc_info=error)
    return Problem(500, "internal_error", "The server failed at this request. Its log has the cause.")


def _http_problem(error: http.HTTPException) -> Problem:
    if isinstance(invalid := getattr(error, "exc", None), ValidationError):
        # webargs files its messages under the part of the request that they are about.
        (messages,) = invalid.messages_dict.values()
        return problem_of(ValidationError(messages))
    if isinstance(error, http.RequestEntityTooLarge):
        limit = request.max_content_length or 0
        size = f"{limit >> 20:,} MiB" if limit >> 20 else f"{limit >> 10} KiB"
        return Problem(413, "too_large", f"The body is larger than the limit of {size}. Send less.")
    if isinstance(error, http.ClientDisconnected):
        return Problem(400, "bad_request", f"The body broke off, or stalled for {STALL_SECONDS} s. Send it again.")
    if isinstance(error, http.NotFound):
        return Problem(404, "not_found", _shown(f"There is nothing at {request.path}. Check the address and the id."))
    if isinstance(error, http.MethodNotAllowed):
        allowed = ", ".join(sorted(error.valid_methods or ()))
        return Problem(405, "method_not_allowed", f"This address takes only {allowed}.", {"Allow": allowed})
    return Problem(error.code or 500, error.name.lower().replace(" ", "_"), error.description or error.name)


def _shown(detail: str) -> str:
    return redact(clip(detail))[:MAX_DETAIL]
