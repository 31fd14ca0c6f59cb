"""The catalog's job kinds and chores."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from marshmallow import Schema
from sqlalchemy.orm import Session

from sirius_tasks.catalog import identity, valkey
from sirius_tasks.catalog.generations import history, watch
from sirius_tasks.catalog.generations.changes import Planner, change_catalog
from sirius_tasks.catalog.generations.plans import Change, SourceState
from sirius_tasks.catalog.generations.rollback import choose_target, plan_rollback
from sirius_tasks.catalog.layouts import LAYOUTS, NSE, TEMPLATES, Layout
from sirius_tasks.catalog.notifications import sending as notifications
from sirius_tasks.catalog.sources import remembered
from sirius_tasks.catalog.sources.fetching import read_source, refuse_if_sirius_syncs
from sirius_tasks.catalog.sources.offers import offer_scripts, offer_templates
from sirius_tasks.catalog.sources.syncing import plan_removal, plan_sync, refuse_if_unusable
from sirius_tasks.catalog.templates.uploading import plan_deletion, plan_upload
from sirius_tasks.core.errors import NotFound, Refused
from sirius_tasks.core.git import check_allowed
from sirius_tasks.core.settings import get_settings
from sirius_tasks.jobs import Job, Run, chore, job
from sirius_tasks.schemas import catalog as payloads

Result = dict[str, Any]
Prepare = Callable[[Run, Layout], Planner]


def _upload(run: Run, layout: Layout) -> Planner:
    text, detection_type = run.payload.get("content"), run.payload["detection_type"]
    files = read_source(run, layout.name).files if text is None else {"content": text.encode(errors="surrogatepass")}
    offering = offer_templates(files, [], {}, run.progress, source=None, detection_type=detection_type)
    refuse_if_unusable(offering, "The upload", layout.noun)
    return lambda draft: plan_upload(draft, offering, detection_type)


def _delete(run: Run, layout: Layout) -> Planner:
    return lambda draft: plan_deletion(draft, run.payload["id"], history.claims(run.session, layout.name))


def _sync(run: Run, layout: Layout) -> Planner:
    url, branch = run.payload.get("url"), run.payload.get("branch")
    name = run.payload.get("name") or url or f"input of {run.client}"
    old = remembered.find(run.session, layout.name, name) or SourceState(name)
    if run.payload["scheduled"] and not (old.every and (old.url, old.branch) == (url, branch)):
        return lambda _draft: Change("unchanged")  # the schedule was changed or ended while this job waited
    if url and layout is TEMPLATES:
        with valkey.connect() as client:
            refuse_if_sirius_syncs(client, url)
    read = read_source(run, layout.name)
    claims = history.claims(run.session, layout.name)
    offer = partial(offer_templates, source=name) if layout is TEMPLATES else offer_scripts
    offering = offer(read.files, read.links, claims, run.progress)
    refuse_if_unusable(offering, name, layout.noun)
    every = run.payload.get("every", old.every) if url else None
    source = replace(old, url=url, branch=branch, commit=read.commit, every=every or None, removed=False)
    return lambda draft: plan_sync(
        run.session, draft, layout, source, offering, claims, overwrite=run.payload["overwrite"]
    )


def _remove_source(run: Run, layout: Layout) -> Planner:
    name, claims = run.payload["name"], history.claims(run.session, layout.name)
    source = remembered.find(run.session, layout.name, name)
    if (source is None or source.removed) and not any(claim.source == name for claim in claims.values()):
        raise NotFound(f"There is no source {name}. See: sirius-tasks sources list")
    return lambda draft: plan_removal(
        run.session, draft, layout, name, claims, keep_entries=run.payload["keep_entries"]
    )


def _rollback(run: Run, layout: Layout) -> Planner:
    # Fixed before this job's audit, which may add a generation that the user has never seen.
    seen = run.checkpoint.get("seen", history.head(run.session, layout.name)[0])
    overwrite = run.payload["overwrite"]
    target = choose_target(run.session, layout.name, run.payload.get("generation"), seen, overwrite=overwrite)
    run.commit(checkpoint={"seen": seen})
    return lambda draft: plan_rollback(run.session, draft, layout, target, seen, overwrite=overwrite)


def _audit(run: Run, layout: Layout) -> Result:
    repeated = layout is TEMPLATES and notifications.repeat_if_dropped(run.session)
    return change_catalog(run, layout) | {"notified_again": repeated}


def _check_submission(source_field: str | None, _session: Session, submitted: Job) -> None:
    payload = submitted.payload or {}
    if source_field and (payload.get(source_field) is not None) == submitted.has_input:
        raise Refused(f"{source_field}: give either this or an input with the files.")
    if payload.get("url"):
        check_allowed(payload["url"], payload.get("branch"))


def _register(
    layout: Layout, verb: str, payload: type[Schema], handler: Callable[[Run], Result], source_field: str | None = None
) -> None:
    job(
        f"{layout.name}.{verb}",
        payload=payload,
        queue="catalog",
        scope="catalog",
        concurrency_key=f"catalog.{layout.name}",
        on_submit=partial(_check_submission, source_field),
    )(handler)


def _change(layout: Layout, prepare: Prepare) -> Callable[[Run], Result]:
    return lambda run: change_catalog(run, layout, partial(prepare, run, layout))


_register(TEMPLATES, "upload", payloads.UploadSchema, _change(TEMPLATES, _upload), source_field="content")
_register(TEMPLATES, "delete", payloads.DeleteSchema, _change(TEMPLATES, _delete))
_register(TEMPLATES, "sync", payloads.SyncSchema, _change(TEMPLATES, _sync), source_field="url")
_register(NSE, "ingest", payloads.SyncSchema, _change(NSE, _sync), source_field="url")
for _layout in LAYOUTS.values():
    _register(_layout, "rollback", payloads.RollbackSchema, _change(_layout, _rollback))
    _register(_layout, "remove_source", payloads.RemoveSourceSchema, _change(_layout, _remove_source))
    _register(_layout, "audit", payloads.AuditSchema, partial(_audit, layout=_layout))
    chore(f"{_layout.name}.audit", every=30)(partial(watch.look, layout=_layout))


@job(
    notifications.NOTIFY_KIND,
    payload=payloads.NotifySchema,
    queue="catalog",
    scope="catalog",
    attempts=None,
    deadline=None,
    timeout=120,
)
def notify_agents(run: Run) -> Result:
    return notifications.send(run)


@chore("templates.canary", every=10)
def check_canary(session: Session) -> None:
    notifications.repeat_if_dropped(session)


if _url := get_settings().valkey_url:

    @chore(identity.chore_name(_url), every=identity.LOOK_SECONDS)
    def recognise_valkey(session: Session) -> None:
        with suppress(valkey.ValkeyDown):  # the audit reports that
            identity.look(session)
