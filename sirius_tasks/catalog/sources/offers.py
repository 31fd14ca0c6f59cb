"""What a source offers. A file is parsed only if it is new or has to be written."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

from marshmallow import ValidationError

from sirius_tasks.catalog import keys
from sirius_tasks.catalog.draft import Draft
from sirius_tasks.catalog.errors import BadFile, check_id
from sirius_tasks.catalog.nse.parsing import parse_script, script_text
from sirius_tasks.catalog.nse.records import checksum_of, entry_document, put_script
from sirius_tasks.catalog.sources.files import REPOSITORY_MANIFEST, SCRIPT_MANIFEST, entry_names, inside_source
from sirius_tasks.catalog.sources.merge import Ownership
from sirius_tasks.catalog.templates.parsing import apparent_id, parse_template
from sirius_tasks.catalog.templates.records import put_template
from sirius_tasks.core.errors import Refused, describe_invalid
from sirius_tasks.core.text import storable
from sirius_tasks.schemas.storage import SCRIPT_ID, ScriptEntry, ScriptEntryAsReadSchema, from_json, to_json
from sirius_tasks.schemas.storage import SCRIPT_MANIFEST as MANIFEST_CODEC

_LEADS_OUT = "not a file inside the source: links that lead out of it are not followed"
_ENTRY = ScriptEntryAsReadSchema()


@dataclass(frozen=True)
class Rejection:
    path: str
    line: int | None
    reason: str

    def __str__(self) -> str:
        return f"{self.path}{f':{self.line}' if self.line else ''}: {self.reason}"


@dataclass(frozen=True)
class Offer:
    key: str
    path: str
    checksum: str  # of the content
    given: str  # a digest of all that the source says of the entry
    write: Callable[[Draft], None]


@dataclass
class SourceContents:
    offers: dict[str, Offer] = field(default_factory=dict)
    rejected: list[Rejection] = field(default_factory=list)
    spared: set[str] = field(default_factory=set)  # the keys of rejected files, whose stored versions stay
    repository_manifest: bytes | None = None
    script_entries: dict[str, dict[str, Any]] = field(default_factory=dict)
    script_head: dict[str, str] = field(default_factory=dict)

    def reject(self, path: str, fault: BadFile, key: str | None = None) -> None:
        self.rejected.append(Rejection(storable(path), fault.line, storable(fault.reason)))
        if key:
            self.spared.add(key)

    def admit(self, offers: Iterable[Offer]) -> None:
        by_key = defaultdict(list)
        for offer in offers:
            by_key[offer.key].append(offer)
        for key, rivals in by_key.items():
            if len(rivals) == 1:
                self.offers[key] = rivals[0]
                continue
            for offer in rivals:
                other = rivals[1] if offer is rivals[0] else rivals[0]
                self.reject(offer.path, BadFile(f'duplicate id "{keys.id_of(key)}": {other.path} has it too'), key)


Progress = Callable[[int, int], None]


def offer_templates(
    files: Mapping[str, bytes],
    links: Iterable[str],
    claims: Mapping[str, Ownership],
    progress: Progress,
    *,
    source: str | None,
    detection_type: str = "agent",
) -> SourceContents:
    """Without a source this is an upload, in which every file is meant as a template."""
    offering = SourceContents()
    lone = len(files) == 1 and REPOSITORY_MANIFEST not in files
    names = sorted(files) if lone or source is None else entry_names("templates", files)
    known = {claim.checksum: key for key, claim in claims.items()}
    parse = cache(parse_template)

    def write(content: bytes, draft: Draft) -> None:
        put_template(draft, parse(content), content, source=source, detection_type=detection_type)

    offers = []
    for done, name in enumerate(names, 1):
        progress(done, len(names))
        content = files[name]
        checksum = hashlib.sha256(content).hexdigest()
        try:
            key = known.get(checksum) or keys.template_key(parse(content).id, is_custom=source is None)
            offers.append(Offer(key, storable(name), checksum, checksum, partial(write, content)))
        except BadFile as fault:
            template_id = apparent_id(content)
            offering.reject(name, fault, template_id and keys.template_key(template_id, is_custom=source is None))
    offering.admit(offers)
    for name in links:
        offering.reject(name, BadFile(_LEADS_OUT))
    if source and REPOSITORY_MANIFEST in files:
        try:
            offering.repository_manifest = _repository_manifest(files[REPOSITORY_MANIFEST])
        except ValidationError as error:
            offering.reject(REPOSITORY_MANIFEST, BadFile(describe_invalid(error)))
    return offering


def offer_scripts(
    files: Mapping[str, bytes], links: Iterable[str], claims: Mapping[str, Ownership], progress: Progress
) -> SourceContents:
    offering = SourceContents()
    if SCRIPT_MANIFEST in links:
        raise Refused(f"{SCRIPT_MANIFEST}: {_LEADS_OUT}.", code="bad_manifest")
    if SCRIPT_MANIFEST in files:
        listed = _listed_scripts(files[SCRIPT_MANIFEST], offering)
    else:
        listed = [(name[:-4] + ".nse", ScriptEntry(path=name)) for name in entry_names("nse", [*files, *links])]
    known = {claim.checksum for claim in claims.values()}
    parse = cache(parse_script)

    def write(script_id: str, text: str, draft: Draft) -> None:
        put_script(draft, script_id, text, parse(text))

    offers = []
    for done, (name, entry) in enumerate(listed, 1):
        progress(done, len(listed))
        script_id, path = keys.canonical_script_id(name), inside_source(entry.path)
        try:
            check_id(SCRIPT_ID, script_id)
            if path is None or path in links:
                raise BadFile(_LEADS_OUT)
            if path not in files:
                raise BadFile(f"{SCRIPT_MANIFEST} names it, but the source has no such .nse file")
            text = script_text(files[path])
            if (checksum := checksum_of(text)) not in known:
                parse(text)
        except BadFile as fault:
            offering.reject(entry.path or name, fault, keys.script_key(name))
            continue
        listing = ScriptEntry(name=entry.name or script_id, path=storable(path), protocol=entry.protocol or "*")
        offering.script_entries[script_id] = entry_document(listing)
        given = checksum_of(f"{checksum} {offering.script_entries[script_id]}")
        offers.append(Offer(keys.script_key(name), listing.path, checksum, given, partial(write, script_id, text)))
    offering.admit(offers)
    return offering


def _repository_manifest(content: bytes) -> bytes:
    """As it was given, unless that is in an encoding that Go's decoder refuses."""
    document = from_json(content)
    return content if json.detect_encoding(content) == "utf-8" else to_json(document)


def _listed_scripts(content: bytes, offering: SourceContents) -> list[tuple[str, ScriptEntry]]:
    try:
        document = from_json(content)
        head = MANIFEST_CODEC.read.load(document | {"scripts": None})
        if not isinstance(document.get("scripts"), dict):
            raise ValidationError("scripts must be a map from each id to its name, path and protocol.")
    except ValidationError as error:
        raise Refused(f"{SCRIPT_MANIFEST}: {describe_invalid(error)}", code="bad_manifest") from None
    offering.script_head = {name: text for name in ("name", "version", "description") if (text := getattr(head, name))}
    listed = []
    for name, entry in document["scripts"].items():
        try:
            listed.append((name, _ENTRY.load(entry)))
        except ValidationError as error:
            offering.reject(SCRIPT_MANIFEST, BadFile(describe_invalid(error, name[:80])), keys.script_key(name))
    return listed
