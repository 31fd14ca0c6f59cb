"""Planning what a source brings to a catalog, and what its removal takes away."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from sqlalchemy.orm import Session

from sirius_tasks.catalog import keys
from sirius_tasks.catalog.draft import Draft, RecordInfo
from sirius_tasks.catalog.generations import history
from sirius_tasks.catalog.generations.plans import Change, SourceState
from sirius_tasks.catalog.layouts import NSE, TEMPLATES, Layout
from sirius_tasks.catalog.nse import records as script_records
from sirius_tasks.catalog.sources.merge import Ownership, Verdict, merge_offered, merge_withdrawn
from sirius_tasks.catalog.sources.offers import Offer, Rejection, SourceContents
from sirius_tasks.catalog.templates import records as template_records
from sirius_tasks.catalog.valkey import digest_of
from sirius_tasks.core.errors import Conflict, Refused


def refuse_if_unusable(offering: SourceContents, what: str, noun: str) -> None:
    if not offering.offers:
        reasons = _some(offering.rejected) or "Check the path, and the branch of a git URL."
        raise Refused(f"{what} has no usable {noun}, so nothing was changed. {reasons}", code="no_usable_file")


def plan_sync(
    session: Session,
    draft: Draft,
    layout: Layout,
    source: SourceState,
    offering: SourceContents,
    claims: Mapping[str, Ownership],
    *,
    overwrite: bool,
) -> Change:
    change = Change("sync" if layout is TEMPLATES else "ingest", source, rejected=list(offering.rejected))
    deleted = script_records.deleted_in_ui(draft)
    touched, conflicts = [], []
    for key, offer in offering.offers.items():
        claim, held = claims.get(key), draft.facts(key)
        verdict = merge_offered(source.name, offer.checksum, offer.given, claim, held, overwrite=overwrite)
        if verdict is Verdict.WRITE and key in deleted and not overwrite:
            verdict = Verdict.KEEP_DELETED
        if verdict is Verdict.CONFLICT:
            reason = f'id "{keys.id_of(key)}" belongs to the source {claims[key].source}'
            conflicts.append(Rejection(offer.path, None, f"{reason}: give that as --name, or take it with --overwrite"))
        elif verdict.keeps:
            change.keep(key, verdict.value)
        else:
            if verdict is Verdict.WRITE:
                offer.write(draft)
                touched.append(key)
                change.count(key, existed=held is not None, exists=True)
            else:
                change.unchanged += 1
            _claim(change, draft, source.name, offer, claim)
    if len(conflicts) == len(offering.offers):
        raise Conflict(f"Nothing was changed. {_some(conflicts)}", code="source_conflict")
    change.rejected += conflicts
    rejected_paths = {each.path for each in offering.rejected}
    withdrawn = {
        key: claim
        for key, claim in claims.items()
        if claim.source == source.name
        and not (key in offering.offers or key in offering.spared or claim.path in rejected_paths)
    }
    touched += _withdraw(change, draft, withdrawn, overwrite)
    if layout is TEMPLATES:
        _index_templates(change, draft, source, offering, touched)
    else:
        _index_scripts(draft, source, offering, touched, claims.keys() | change.claims.keys(), change)
        _list_repository(session, draft, source.name, source.url)
    return change


def plan_removal(
    session: Session, draft: Draft, layout: Layout, name: str, claims: Mapping[str, Ownership], *, keep_entries: bool
) -> Change:
    owned = {key: claim for key, claim in claims.items() if claim.source == name}
    change = Change("remove_source", SourceState(name, removed=True), unchanged=len(owned) if keep_entries else 0)
    if not keep_entries and (touched := _withdraw(change, draft, owned, overwrite=False)):
        layout.reindex(draft, touched, {})
        change.notify = layout is TEMPLATES
    change.claims = dict.fromkeys(owned)
    if layout is not TEMPLATES:
        _list_repository(session, draft, name, None)
    return change


def _claim(change: Change, draft: Draft, source: str, offer: Offer, old: Ownership | None) -> None:
    claim = Ownership(
        source, offer.path, offer.checksum, offer.given, (draft.facts(offer.key) or RecordInfo()).fingerprint
    )
    if claim != old:
        change.claims[offer.key] = claim


def _withdraw(change: Change, draft: Draft, withdrawn: Mapping[str, Ownership], overwrite: bool) -> list[str]:
    removed = []
    for key, claim in withdrawn.items():
        verdict = merge_withdrawn(claim, draft.facts(key), overwrite=overwrite)
        if verdict.keeps:
            change.keep(key, f"{verdict.value}, and gone from the source")
            continue
        change.claims[key] = None
        if verdict is Verdict.REMOVE:
            draft.put(key, None)
            removed.append(key)
            change.count(key, existed=True, exists=False)
    return removed


def _index_templates(
    change: Change, draft: Draft, source: SourceState, offering: SourceContents, touched: list[str]
) -> None:
    if manifest := offering.repository_manifest:
        change.source = replace(source, manifest_digest=digest_of(manifest))
        # Otherwise two unchanged sources would take turns at writing it.
        if touched or change.source != source:
            draft.put(keys.TEMPLATE_REPO_MANIFEST, manifest)
    if draft.writes():
        template_records.note_sync(draft)
        template_records.reindex(draft, touched)
    change.notify = bool(touched)


def _index_scripts(
    draft: Draft,
    source: SourceState,
    offering: SourceContents,
    touched: list[str],
    owned: Collection[str],
    change: Change,
) -> None:
    listed = script_records.manifest_entries(draft.get(keys.NSE_MANIFEST))
    # A script that Valkey had with the same content, but that no manifest named, is listed now.
    touched += [key for key, claim in change.claims.items() if claim and keys.id_of(key) not in listed]
    if touched:
        dangling = [key for key in owned if key not in draft.values]
        script_records.reindex(draft, [*touched, *dangling], offering.script_entries, offering.script_head)


def _list_repository(session: Session, draft: Draft, name: str, url: str | None) -> None:
    """Sirius's scanner writes this list when it starts, and stops syncing if it names one that it has not cloned."""
    if keys.NSE_REPO_MANIFEST not in history.written_by_others(session, NSE.name):
        script_records.list_repository(draft, name, url)


def _some(rejections: list[Rejection]) -> str:
    more = f"; and {len(rejections) - 5:,} more" if len(rejections) > 5 else ""
    return "; ".join(map(str, rejections[:5])) + more
