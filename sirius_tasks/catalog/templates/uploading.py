"""Planning the upload and the deletion of custom templates."""

from collections.abc import Mapping

from sirius_tasks.catalog import keys
from sirius_tasks.catalog.draft import Draft
from sirius_tasks.catalog.generations.plans import Action, Change
from sirius_tasks.catalog.sources.contents import SourceContents
from sirius_tasks.catalog.sources.merge import Ownership
from sirius_tasks.catalog.templates import records as template_records
from sirius_tasks.core.errors import Conflict, NotFound


def plan_upload(draft: Draft, contents: SourceContents, detection_type: str) -> Change:
    change = Change(Action.UPLOAD, rejected=list(contents.rejected), corrected=contents.corrected, notify=True)
    for key, entry in contents.entries.items():
        stored = draft.info(key)
        listed = draft.document(keys.template_meta_key(keys.id_of(key))).get("is_custom")
        if (
            stored
            and listed
            and (stored.checksum, stored.listing.get("detection_type")) == (entry.checksum, detection_type)
        ):
            change.unchanged += 1
        else:
            entry.write(draft)
            change.count(key, existed=stored is not None, exists=True)
    if written := draft.writes():
        template_records.reindex(draft, written)
    return change


def plan_deletion(draft: Draft, template_id: str, owners: Mapping[str, Ownership]) -> Change:
    custom, standard = (keys.template_key(template_id, is_custom) for is_custom in (True, False))
    if custom not in draft.values:
        if standard in draft.values:
            origin = f"the source {owners[standard].source}" if standard in owners else "its repository"
            raise Conflict(
                f"{template_id} is a standard template, and only custom ones are deleted. Remove it from {origin}.",
                code="not_custom",
            )
        raise NotFound(f"There is no custom template {template_id}. See: sirius-tasks templates list")
    draft.put(custom, None)
    template_records.reindex(draft, [custom])
    return Change(Action.DELETE, removed=[template_id], notify=True)
