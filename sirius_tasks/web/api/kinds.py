"""Job kinds with their limits, and pausing them."""

from sirius_tasks import jobs
from sirius_tasks.core.access import SCOPES
from sirius_tasks.jobs import KindOverview
from sirius_tasks.schemas import api as schemas
from sirius_tasks.web.auth import principal, requires
from sirius_tasks.web.routing import Blueprint
from sirius_tasks.web.session import db

blueprint = Blueprint("kinds", __name__, url_prefix="/v1")


@blueprint.get("/kinds")
@requires(*SCOPES, project_bound=True)
@blueprint.response(200, schemas.KindSchema(many=True))
def list_kinds() -> list[KindOverview]:
    """List the job kinds, each with its limit, rate and pause."""
    return jobs.kind_overviews(db())


@blueprint.post("/kinds/<kind>/pause")
@requires("admin")
@blueprint.arguments(schemas.PauseSchema)
@blueprint.response(200, schemas.KindSchema)
def pause_kind(body: dict[str, str], kind: str) -> KindOverview:
    """Start no more jobs of a kind, on any worker. Running jobs go on, and new ones are still accepted."""
    jobs.pause_kind(db(), kind, reason=body["reason"], by=principal().name)
    return _overview(kind)


@blueprint.post("/kinds/<kind>/resume")
@requires("admin")
@blueprint.response(200, schemas.KindSchema)
def resume_kind(kind: str) -> KindOverview:
    """End a kind's pause. Its jobs' deadlines move by the time that they were paused."""
    jobs.resume_kind(db(), kind)
    return _overview(kind)


def _overview(kind: str) -> KindOverview:
    return next(each for each in jobs.kind_overviews(db()) if each.name == kind)
