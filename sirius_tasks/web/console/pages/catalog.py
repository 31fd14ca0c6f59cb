"""The catalogs: their entries and generations, their sources with kept edits, and waiting notifications."""

from typing import Any

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from sirius_tasks.catalog import services
from sirius_tasks.schemas.catalog import HistoryQuerySchema, ScriptFilterSchema, TemplateFilterSchema
from sirius_tasks.web.auth import requires
from sirius_tasks.web.console.parameters import PAGE, parameters
from sirius_tasks.web.session import db

blueprint = Blueprint("catalog", __name__, url_prefix="/catalog")


@blueprint.get("")
@requires("read")
def index() -> ResponseReturnValue:
    return redirect(url_for(".entries", catalog="templates"))


@blueprint.get("/<any(templates, nse):catalog>")
@requires("read")
def entries(catalog: str) -> str:
    if catalog == "templates":
        listing = services.list_templates(db(), **parameters(TemplateFilterSchema()))
    else:
        listing = services.list_scripts(db(), **parameters(ScriptFilterSchema()))
    start = max(0, request.args.get("after", 0, type=int))
    total = len(listing["entries"])
    return _render(
        "catalog_entries.html",
        catalog,
        entries=listing["entries"][start : start + PAGE],
        total=total,
        next_start=start + PAGE if start + PAGE < total else None,
        unreadable=listing["unreadable"],
        latest=services.generations(db(), catalog, limit=6),
    )


@blueprint.get("/<any(templates, nse):catalog>/entries/<path:entry_id>")
@requires("read")
def entry(catalog: str, entry_id: str) -> str:
    show = services.show_template if catalog == "templates" else services.show_script
    return render_template("catalog_entry.html", catalog=catalog, entry=show(db(), entry_id))


@blueprint.get("/<any(templates, nse):catalog>/generations")
@requires("read")
def generations(catalog: str) -> str:
    found = services.generations(db(), catalog, **parameters(HistoryQuerySchema()) | {"limit": PAGE + 1})
    return _render("catalog_generations.html", catalog, generations=found[:PAGE], more=len(found) > PAGE)


@blueprint.get("/sources")
@requires("read")
def sources() -> str:
    return _render("catalog_sources.html", "sources", sources=services.list_sources(db()))


@blueprint.get("/notifications")
@requires("read")
def notifications() -> str:
    return _render("catalog_notifications.html", "notifications")


def _render(template: str, tab: str, **values: Any) -> str:
    kept, waiting = services.kept_edits(db()), services.waiting_notifications(db())
    return render_template(template, tab=tab, kept=kept, waiting=waiting, **values)
