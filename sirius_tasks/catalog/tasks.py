"""The catalog's job kinds and chores."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from sqlalchemy.orm import Session

from sirius_tasks.catalog import identity, valkey
from sirius_tasks.catalog.generations import history, watch
from sirius_tasks.catalog.generations.changes import Planner, change_catalog
from sirius_tasks.catalog.generations.plans import Action, Change, SourceState
from sirius_tasks.catalog.generations.rollback import choose_target, plan_rollback
from sirius_tasks.catalog.layouts import NSE, TEMPLATES, Layout
from sirius_tasks.catalog.models import Profile
from sirius_tasks.catalog.notifications import sending as notifications
from sirius_tasks.catalog.nse import profiles
from sirius_tasks.catalog.nse.repairing import NOT_THE_CLONE, is_outside_clone, record_folder_faults
from sirius_tasks.catalog.sources import remembered
from sirius_tasks.catalog.sources.fetching import read_source, refuse_if_sirius_syncs
from sirius_tasks.catalog.sources.syncing import NoUsableFile, plan_removal, plan_sync, refuse_if_unusable
from sirius_tasks.catalog.templates import syncing as template_syncing
from sirius_tasks.catalog.templates.uploading import plan_deletion, plan_upload
from sirius_tasks.core.errors import NotFound, Refused, TaskError
from sirius_tasks.core.git import check_allowed
from sirius_tasks.core.redaction import redact
from sirius_tasks.core.settings import get_settings
from sirius_tasks.jobs import Defer, Job, Run, chore, job
from sirius_tasks.schemas import catalog as payloads
from sirius_tasks.schemas.profiles import ProfileNameSchema, ProfileRuleSchema

Result = dict[str, Any]

# The concurrency key makes the changes to one catalog run one after another.
_TEMPLATES: dict[str, Any] = {"queue": "catalog", "scope": "catalog", "concurrency_key": "catalog.templates"}
_NSE: dict[str, Any] = {"queue": "catalog", "scope": "catalog", "concurrency_key": "catalog.nse"}


def _needs_content_or_input(_session: Session, submitted: Job) -> None:
    _needs_field_or_input(submitted, "content")


def _needs_url_or_input(_session: Session, submitted: Job) -> None:
    _needs_field_or_input(submitted, "url")
    # A schedule's URL is checked when it is cloned, where a refusal shows on its source.
    if submitted.payload and submitted.payload.get("url") and not submitted.payload.get("scheduled"):
        check_allowed(submitted.payload["url"], submitted.payload.get("branch"))


def _needs_field_or_input(submitted: Job, field: str) -> None:
    if ((submitted.payload or {}).get(field) is not None) == submitted.has_input:
        raise Refused(f"{field}: give either this or an input with the files.")


@job("templates.upload", payload=payloads.UploadSchema, on_submit=_needs_content_or_input, **_TEMPLATES)
def upload_templates(run: Run) -> Result:
    return change_catalog(run, TEMPLATES, _prepare_upload)


@job("templates.delete", payload=payloads.DeleteSchema, **_TEMPLATES)
def delete_template(run: Run) -> Result:
    return change_catalog(run, TEMPLATES, _prepare_deletion)


@job("templates.sync", payload=payloads.SyncSchema, on_submit=_needs_url_or_input, **_TEMPLATES)
def sync_templates(run: Run) -> Result:
    return _sync(run, TEMPLATES)


@job("templates.rollback", payload=payloads.RollbackSchema, **_TEMPLATES)
def roll_back_templates(run: Run) -> Result:
    return change_catalog(run, TEMPLATES, _prepare_rollback)


@job("templates.remove_source", payload=payloads.RemoveSourceSchema, **_TEMPLATES)
def remove_template_source(run: Run) -> Result:
    return change_catalog(run, TEMPLATES, _prepare_removal)


@job("templates.audit", payload=payloads.AuditSchema, **_TEMPLATES)
def audit_templates(run: Run) -> Result:
    repeated = notifications.repeat_if_dropped(run.session)
    return change_catalog(run, TEMPLATES) | {"notified_again": repeated}


@job("nse.ingest", payload=payloads.SyncSchema, on_submit=_needs_url_or_input, **_NSE)
def ingest_scripts(run: Run) -> Result:
    return _sync(run, NSE)


@job("nse.rollback", payload=payloads.RollbackSchema, **_NSE)
def roll_back_scripts(run: Run) -> Result:
    return change_catalog(run, NSE, _prepare_rollback)


@job("nse.remove_source", payload=payloads.RemoveSourceSchema, **_NSE)
def remove_script_source(run: Run) -> Result:
    return change_catalog(run, NSE, _prepare_removal)


@job("nse.set_profile", payload=ProfileRuleSchema, **_NSE)
def set_profile(run: Run) -> Result:
    report = change_catalog(run, NSE, _prepare_profile)
    profile = run.session.get_one(Profile, run.payload["name"])
    # Only the count, since a result is limited in size.
    return {"name": profile.name, "count": len(profile.scripts), "problem": profile.problem, "notes": report["notes"]}


@job("nse.remove_profile", payload=ProfileNameSchema, **_NSE)
def remove_profile(run: Run) -> Result:
    run.commit(protect=True)
    try:
        with valkey.connect() as client:
            profiles.remove(run.session, client, run.payload["name"])
    except valkey.ValkeyDown as error:
        raise Defer(2, error.detail) from None
    return {"name": run.payload["name"]}


@job("nse.audit", payload=payloads.AuditSchema, **_NSE)
def audit_scripts(run: Run) -> Result:
    return change_catalog(run, NSE) | {"notified_again": False}


@job(
    "templates.notify",
    payload=payloads.NotifySchema,
    queue="catalog",
    scope="catalog",
    attempts=None,
    deadline=None,
    timeout=120,
)
def notify_agents(run: Run) -> Result:
    return notifications.send(run)


@chore("templates.audit", every=30)
def watch_templates(session: Session) -> None:
    watch.look(session, TEMPLATES)


@chore("nse.audit", every=30)
def watch_scripts(session: Session) -> None:
    watch.look(session, NSE)


@chore("nse.folder", every=5)
def check_folder_setting(session: Session) -> None:
    record_folder_faults(session)


@chore("templates.canary", every=10)
def check_canary(session: Session) -> None:
    notifications.repeat_if_dropped(session)


if _url := get_settings().valkey_url:

    @chore(identity.chore_name(_url), every=identity.LOOK_SECONDS)
    def recognise_valkey(session: Session) -> None:
        with suppress(valkey.ValkeyDown):  # the audit's own check logs that
            identity.look(session)


def _prepare_upload(run: Run, layout: Layout) -> Planner:
    text, detection_type = run.payload.get("content"), run.payload["detection_type"]
    if text is None:
        files = read_source(run, layout.name).files
    else:
        files = {template_syncing.NO_FILE: text.encode(errors="surrogatepass")}
    contents = template_syncing.read_entries(files, [], {}, run.progress, source=None, detection_type=detection_type)
    refuse_if_unusable(contents, "The upload", layout.noun)
    return lambda draft, _owners: plan_upload(draft, contents, detection_type)


def _prepare_deletion(run: Run, layout: Layout) -> Planner:
    return lambda draft, owners: plan_deletion(draft, run.payload["id"], owners)


def _sync(run: Run, layout: Layout) -> Result:
    """Syncs a source.

    A failed attempt is recorded on it at once, so that it does not look healthy during the retries.
    """
    try:
        return change_catalog(run, layout, _prepare_sync)
    except TaskError as error:
        if not run.payload["dry_run"]:
            run.session.rollback()
            rejected = error.rejected if isinstance(error, NoUsableFile) else None
            cause, refused = redact(error.detail), isinstance(error, Refused)
            remembered.record_failure(run.session, layout.name, _source_of(run), cause, rejected, refused=refused)
            run.commit()
        raise


def _source_of(run: Run) -> SourceState:
    url = run.payload.get("url")
    return SourceState(run.payload.get("name") or url or f"input of {run.client}", url, run.payload.get("branch"))


def _prepare_sync(run: Run, layout: Layout) -> Planner:
    wanted = _source_of(run)
    name, url, branch = wanted.name, wanted.url, wanted.branch
    old = remembered.find(run.session, layout.name, name) or SourceState(name)
    if run.payload["scheduled"] and not (old.every and (old.url, old.branch) == (url, branch)):
        return lambda _draft, _owners: Change(
            Action.UNCHANGED
        )  # the schedule was changed or ended while this job waited
    if url and layout is TEMPLATES:
        with valkey.connect() as client:
            refuse_if_sirius_syncs(client, url)
    read = read_source(run, layout.name)
    owners = history.owners(run.session, layout.name)
    contents = layout.read_entries(read.files, read.links, owners, run.progress, name)
    refuse_if_unusable(contents, name, layout.noun)
    every = run.payload.get("every", old.every) if url else None
    source = replace(old, url=url, branch=branch, commit=read.commit, every=every or None, removed=False)
    return lambda draft, owners: plan_sync(
        run.session, draft, layout, source, contents, owners, overwrite=run.payload["overwrite"]
    )


def _prepare_profile(run: Run, layout: Layout) -> Planner:
    with valkey.connect() as client:
        profiles.set_rule(run.session, client, **run.payload)
    run.commit(protect=True)
    profile, notes = run.session.get_one(Profile, run.payload["name"]), [NOT_THE_CLONE] * is_outside_clone()
    return lambda draft, owners: Change(Action.UNCHANGED, notes=notes + profiles.remarks(profile, draft, owners))


def _prepare_removal(run: Run, layout: Layout) -> Planner:
    name, owners = run.payload["name"], history.owners(run.session, layout.name)
    source = remembered.find(run.session, layout.name, name)
    if (source is None or source.removed) and not any(owner.source == name for owner in owners.values()):
        raise NotFound(f"There is no source {name}. See: sirius-tasks sources list")
    return lambda draft, owners: plan_removal(
        run.session, draft, layout, name, owners, keep_entries=run.payload["keep_entries"]
    )


def _prepare_rollback(run: Run, layout: Layout) -> Planner:
    # Checkpointed before this job's audit, which may add a generation that the user has not seen.
    seen = run.checkpoint.get("seen", history.head(run.session, layout.name)[0])
    overwrite = run.payload["overwrite"]
    target = choose_target(
        run.session, layout.name, run.payload.get("generation"), seen, undo=run.payload["undo"], overwrite=overwrite
    )
    run.commit(checkpoint={"seen": seen})
    return lambda draft, owners: plan_rollback(run.session, draft, layout, target, owners, overwrite=overwrite)
