"""Liveness and readiness, for load balancers and container engines. They need no token, so they tell only names."""

import time
from threading import Lock
from typing import Any

from flask import Response, jsonify
from marshmallow import Schema, fields

from sirius_tasks.core.logging import get_logger
from sirius_tasks.core.settings import get_settings
from sirius_tasks.operations import probes
from sirius_tasks.web.auth import public
from sirius_tasks.web.routing import Blueprint

blueprint = Blueprint("health", __name__)
log = get_logger(__name__)


class _Rounds:
    """Runs the probes once for all requests that arrive meanwhile, so that polling cannot flood the servers."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._checks: list[probes.Check] = []
        self.notes: list[str] = []
        self._ended = float("-inf")

    def latest(self) -> list[probes.Check]:
        asked = time.monotonic()
        with self._lock:
            if self._ended <= asked:
                self._checks = probes.check_installation(get_settings())
                if probes.Check("database") in self._checks:
                    self.notes = probes.installation_notes(get_settings())
                self._ended = time.monotonic()
                for check in self._checks:
                    if check.problem:
                        log.warning("A dependency is down", dependency=check.name, error=check.problem)
            return self._checks


_rounds = _Rounds()


class HealthSchema(Schema):
    status = fields.String(required=True)
    down = fields.List(fields.String())
    checks = fields.Dict(keys=fields.String(), values=fields.String())
    notes = fields.List(fields.String())
    code = fields.String()
    detail = fields.String()


@blueprint.get("/healthz")
@public
@blueprint.response(200, HealthSchema)
def healthz() -> dict[str, str]:
    """Answer as long as this process lives."""
    return {"status": "ok"}


@blueprint.get("/readyz")
@public
@blueprint.response(200, HealthSchema)
@blueprint.alt_response(503, schema=HealthSchema, description="The database is down, or has another schema.")
def readyz() -> dict[str, Any] | Response:
    """Name the dependencies that are down. Jobs are accepted with the database alone, so only that one gives 503."""
    checks = _rounds.latest()
    down = [check.name for check in checks if check.problem]
    answer = {"down": down, "checks": {check.name: "down" if check.problem else "ok" for check in checks}}
    if "database" in down:
        detail = "The database is not ready. The server's log says why."
        refusal = jsonify(status="unavailable", code="database_unavailable", detail=detail, **answer)
        refusal.status_code, refusal.content_type = 503, "application/problem+json"
        return refusal
    return {"status": "degraded" if down else "ok", **answer} | ({"notes": _rounds.notes} if _rounds.notes else {})
