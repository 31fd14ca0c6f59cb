"""Turns SARIF's artifact locations into paths relative to the checkout, where the report says where that was."""

import posixpath
import re
from urllib.parse import quote, unquote

from sirius_tasks.core.redaction import clip
from sirius_tasks.core.text import storable
from sirius_tasks.scanner.formats.documents import MAX_NAME_LENGTH
from sirius_tasks.scanner.formats.sarif_shapes import ArtifactLocation, SarifRun

_FILE_SCHEME = re.compile(r"(?i)file:(?://localhost(?=/))?(?://(?=[^/]))?")
_REMOTE = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_ABSOLUTE = re.compile(r"/|[A-Za-z]:/|[A-Za-z][A-Za-z0-9+.-]+://")
_MAX_BASES = 32


class Paths:
    def __init__(self, run: SarifRun) -> None:
        self._artifacts = run.artifacts or []
        self._bases = run.originalUriBaseIds or {}
        self._known: dict[ArtifactLocation, str | None] = {}
        checkouts = [each.mappedTo for each in run.versionControlProvenance or []]
        folders = [each.workingDirectory for each in run.invocations or []]
        # The folders to strip from an absolute path, in order: a declared checkout first, then the shortest base.
        self._roots = self._folders(checkouts) + self._folders([*self._bases.values()]) + self._folders(folders)
        self._checkouts = self._folders(checkouts)

    def resolve(self, location: ArtifactLocation) -> str | None:
        if location not in self._known:
            self._known[location] = self._resolve(location)
        return self._known[location]

    def resolve_name(self, path: str) -> str | None:
        """Resolves a path that a message gives as plain text."""
        return self.resolve(ArtifactLocation(quote(path, safe="/:\\")))

    def _resolve(self, location: ArtifactLocation) -> str | None:
        if not location.uri and location.index is not None and 0 <= location.index < len(self._artifacts):
            location = self._artifacts[location.index].location or location
        if not location.uri:
            return None
        root, path = self._split(location)
        whole = _clean(posixpath.join(root, path))
        for folder in self._checkouts if root and path else self._roots:
            if whole.startswith(folder):
                return whole.removeprefix(folder)
        return _clean(path or root)

    def _split(self, location: ArtifactLocation) -> tuple[str, str]:
        """Follows `uriBaseId` references. Returns the absolute root that they end in, or "", and the path below it."""
        path = ""
        for _ in range(_MAX_BASES):
            part = _decoded(clip(location.uri or "", MAX_NAME_LENGTH))
            if _ABSOLUTE.match(part):
                return part, path
            path = posixpath.join(part, path) if path else part
            if location.uriBaseId not in self._bases or len(path) > MAX_NAME_LENGTH:
                break
            location = self._bases[location.uriBaseId]
        return "", path

    def _folders(self, locations: list[ArtifactLocation | None]) -> list[str]:
        parts = (self._split(each) for each in locations[:_MAX_BASES] if each)
        return sorted({_clean(posixpath.join(root, path)).rstrip("/") + "/" for root, path in parts if root}, key=len)


def _decoded(uri: str) -> str:
    if _REMOTE.match(uri) and not _FILE_SCHEME.match(uri):
        return uri
    match = _FILE_SCHEME.match(uri)
    path = storable(unquote(uri[match.end() if match else 0 :])).replace("\\", "/")
    return re.sub(r"^/+(?=[A-Za-z]:/)|^/+(?=/)", "", path)


def _clean(path: str) -> str:
    # Resolve "..", or an exclusion of tests/ would also match "tests/../app.py".
    return path if _REMOTE.match(path) else posixpath.normpath(path)
