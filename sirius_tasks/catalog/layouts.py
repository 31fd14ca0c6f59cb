"""Where the two catalogs differ. Audit, history and activation treat them alike."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from sirius_tasks.catalog import keys
from sirius_tasks.catalog.draft import Draft, Examine
from sirius_tasks.catalog.nse import records as script_records
from sirius_tasks.catalog.templates import records as template_records


@dataclass(frozen=True)
class Layout:
    name: str
    noun: str
    repository_key: str
    examine: Examine
    put_back: Callable[[Draft, str, bytes], None]
    # Mends the keys that follow from the given envelopes, once they have been put back from an earlier state.
    reindex: Callable[[Draft, Collection[str], Mapping[str, bytes]], None]


TEMPLATES = Layout(
    "templates",
    "template",
    keys.TEMPLATE_REPO_MANIFEST,
    template_records.examine,
    template_records.put_back,
    lambda draft, touched, _earlier: template_records.reindex(draft, touched),
)
NSE = Layout(
    "nse",
    "script",
    keys.NSE_REPO_MANIFEST,
    script_records.examine,
    script_records.put_back,
    lambda draft, touched, earlier: script_records.reindex(
        draft, touched, script_records.manifest_entries(earlier.get(keys.NSE_MANIFEST))
    ),
)
LAYOUTS = {layout.name: layout for layout in (TEMPLATES, NSE)}
