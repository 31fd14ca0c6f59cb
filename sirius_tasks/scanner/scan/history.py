"""Gives the secret scanner what commits added, and makes one finding of each secret in them.

The uploaded files join the tree under names that no file of a tree can have. What is found in them is then merged
with the tree's findings, and with the secrets that earlier scans of the ref found in its commits.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace as changed

from sirius_tasks.core.archives import MAX_FILES, MAX_UNPACKED_BYTES
from sirius_tasks.core.errors import Refused
from sirius_tasks.core.redaction import MARK
from sirius_tasks.core.text import some, storable
from sirius_tasks.core.trees import path_matcher
from sirius_tasks.scanner.identity.source_files import squeezed
from sirius_tasks.scanner.scan.results import Flagged, Gap, ToolResult
from sirius_tasks.scanner.scan.trees import Tree, drop_byte_order_mark
from sirius_tasks.scanner.scan.unpacking import with_archives
from sirius_tasks.scanner.scan.waivers import Waivers
from sirius_tasks.schemas import history as schemas
from sirius_tasks.schemas.coverage import HISTORY
from sirius_tasks.schemas.history import CarriedSecret, CheckoutHistory, Commit, Extent, HistoryFile, Lack
from sirius_tasks.schemas.scanner_finding import Extras, Finding
from sirius_tasks.schemas.scanner_manifest import GapStatus
from sirius_tasks.schemas.scanner_request import Request

_NAME = re.compile(r"(?s)/history/(\d+)/(.*)")
_ADDED = " The commit {} added it."
_HELP = "Deleting a secret leaves it in the repository's history. Revoke it, and then set this finding to fixed."
_LACKS = {
    Lack.SHALLOW: Gap(
        "the checkout is shallow, and lacks commits that must be searched for secrets",
        skip=HISTORY,
        fix="Run `git fetch --unshallow`, or set `fetch-depth: 0` in GitHub Actions or `GIT_DEPTH: 0` in GitLab CI",
    ),
    Lack.UNREADABLE: Gap(
        "git could not read all that the commits added",
        skip=HISTORY,
        fix="Scan a clone that was made without --filter",
    ),
    Lack.TOO_LARGE: Gap(
        f"the commits to search pass the limit of {schemas.MAX_COMMITS:,}, or with the tree that of {MAX_FILES:,} "
        f"files or {MAX_UNPACKED_BYTES >> 20:,} MiB",
        skip=HISTORY,
        fix="Scan the repository's folders one by one",
    ),
}


@dataclass(frozen=True)
class _File:
    listed: HistoryFile
    prefix: str  # of its source's paths in the tree
    commits: Sequence[Commit]
    content: Path

    @property
    def path(self) -> str:
        return self.prefix + self.listed.path

    def version_at(self, flagged: Flagged) -> schemas.Version | None:
        """The version whose changed lines a secret touches. Kingfisher gives only the first line of a longer one."""
        versions, line = self.listed.versions, flagged.finding.line or 1
        last = max(flagged.finding.end_line or line, line + (flagged.snippet or "").rstrip().count("\n"))
        index = bisect_left(versions, line, key=lambda version: version.last)
        return versions[index] if index < len(versions) and versions[index].first <= last else None


class _Addition(NamedTuple):
    """A commit added this secret at this place."""

    flagged: Flagged
    commit: Commit
    order: int


class History:
    def __init__(self, uploaded: Path, sources: Sequence[Path], request: Request, waivers: Waivers) -> None:
        """`sources` are the scan's trees."""
        self._earlier, self._waivers = request.earlier_secrets, waivers
        self._excluded_rules = [(it.rule.casefold(), path_matcher(it.paths or ["*"])) for it in request.excluded_rules]
        self._checkouts: list[CheckoutHistory] = []
        self._files: list[_File] = []
        self.searched: schemas.SearchedHistory | None = None  # set by `merge`
        for source in sources:
            if (folder := uploaded / source.name).is_dir():
                self._checkouts.append(checkout := _read_index(folder))
                prefix = storable(f"{source.name}/") if len(sources) > 1 else ""
                for number, file in enumerate(checkout.files):
                    self._files.append(_File(file, prefix, checkout.commits, folder / str(number)))

    def added_to(self, tree: Tree) -> Tree:
        files, origins = dict(tree.files), dict(tree.origins)
        for number, file in enumerate(self._files):
            if not file.listed.in_tree:
                drop_byte_order_mark(file.content)
                name = f"/history/{number}/{file.path}"
                files[name], origins[name] = file.content, file.path
        return replace(tree, files=files, origins=origins)

    @staticmethod
    def holds(name: str) -> bool:
        return name.startswith("/history/")

    def merge(self, result: ToolResult) -> None:
        """Merges the secrets found in commits with those in the tree.

        Call it once `result` has all that the secret scanner found in the tree that `added_to` gave.
        """
        flagged = result.take_back()
        for each in flagged:
            each.secret = result.collection.fingerprinter.number("secret", squeezed(each.snippet or each.code)) or 1
        in_tree: dict[int, list[Flagged]] = {}
        for each in flagged:
            if not self.holds(each.finding.path or ""):
                in_tree.setdefault(each.secret, []).append(each)
        additions: dict[int, list[_Addition]] = {}
        for addition in (*self._additions(flagged), *self._carried(result)):
            additions.setdefault(addition.flagged.secret, []).append(addition)
        times = {}
        for secret, added in additions.items():
            first = min(added, key=lambda it: (self._is_excluded(it.flagged), it.flagged.finding.marked, it.order))
            same = in_tree.setdefault(secret, [])
            # Report the commit's copy too if all those in the tree are excluded and it is not.
            if not same or (all(map(self._is_excluded, same)) and not self._is_excluded(first.flagged)):
                same.append(_only_in_history(first.flagged, result))
            for each in same:
                _name_commit(each, first.commit.id)
            if first.commit.time:
                times[first.commit.id] = first.commit.time
        for each in (each for same in in_tree.values() for each in same):
            result.keep(each)
        is_whole = self._check_coverage(result)
        heads = [schemas.SearchedCheckout(head=it.head, folder=it.folder) for it in self._checkouts]
        self.searched = schemas.SearchedHistory(checkouts=heads if is_whole else [], times=times)

    def _additions(self, flagged: list[Flagged]) -> Iterator[_Addition]:
        """Yields where commits added each secret, and gives each finding in an uploaded file its real path and line."""
        as_in_tree = {file.path: file for file in self._files if file.listed.in_tree}
        known, older, found = set(self._earlier.known if self._earlier else ()), set(), []
        for each in flagged:
            finding = each.finding
            if name := _NAME.fullmatch(finding.path or ""):
                file, finding.path = self._files[int(name[1])], name[2]
            elif holder := next(filter(None, map(as_in_tree.get, with_archives(finding.path or ""))), None):
                file = holder
            else:
                continue
            if not file.listed.versions:
                older.update([] if self._is_excluded(each) else [each.secret])
            elif version := file.version_at(each):
                finding.line = finding.line and max(1, finding.line + version.shift)
                finding.end_line = finding.end_line and max(1, finding.end_line + version.shift)
                commit = file.commits[version.commit]
                if not (commit.is_cut_off and each.secret in known):
                    found.append(_Addition(each, commit, version.commit))
        return (each for each in found if each.flagged.secret not in older)

    def _carried(self, result: ToolResult) -> Iterator[_Addition]:
        gone = set.intersection(*(set(it.gone) for it in self._checkouts)) if self._checkouts else set()
        for secret in self._earlier.carried if self._earlier else ():
            if secret.commit not in gone and (self._checkouts or not secret.of_main_ref):
                yield _Addition(_as_flagged(secret, result.tool), Commit(secret.commit, 0), schemas.MAX_COMMITS)

    def _is_excluded(self, flagged: Flagged) -> bool:
        path, rule = flagged.finding.path or "", flagged.finding.rule.casefold()
        return self._waivers.excluded(path) or any(it == rule and covers(path) for it, covers in self._excluded_rules)

    def _check_coverage(self, result: ToolResult) -> bool:
        """Adds the gaps and notes. Returns whether later scans need not search these commits again."""
        own = list(self._real_gaps([gap for gap in result.gaps if self.holds(gap.path or "")]))
        lacks = dict.fromkeys(lack for checkout in self._checkouts for lack in checkout.lacks)
        own += [_LACKS[lack] for lack in lacks]
        if self._earlier and len(self._earlier.carried) > schemas.MAX_CARRIED:
            reason = f"the ref's commits have more than the limit of {schemas.MAX_CARRIED:,} secrets without a decision"
            result.add_gap(reason, skip=HISTORY, fix="Decide on those that `sirius-tasks secrets list` shows")
        result.gaps = [*(gap for gap in result.gaps if not self.holds(gap.path or "")), *own]
        result.notes += dict.fromkeys(filter(None, map(_note, self._checkouts)))
        if self._earlier and not self._checkouts:
            result.notes.append("Only the tree was searched for secrets, because no commits were sent with it.")
        statuses = {self._waivers.judge(result.tool, gap)[0] for gap in own}
        # A fuller checkout can close a gap that the policy skips, unless a limit caused it.
        return result.outcome is None and GapStatus.GAP not in statuses and lacks.keys() <= {Lack.TOO_LARGE}

    def _real_gaps(self, gaps: list[Gap]) -> Iterator[Gap]:
        for gap in gaps:
            name = _NAME.fullmatch(gap.path or "")
            assert name
            file = self._files[int(name[1])]
            for version in file.listed.versions[:1]:
                reason = f"{gap.reason}, in the commit {file.commits[version.commit].id[:12]}"
                yield Gap(reason, name[2], fix="Check that version of the file for secrets yourself")


def _read_index(folder: Path) -> CheckoutHistory:
    try:
        checkout = msgspec.json.decode((folder / schemas.INDEX_FILE).read_bytes(), type=CheckoutHistory)
        for number, file in enumerate(checkout.files):
            if not file.in_tree and not (folder / str(number)).is_file():
                raise ValueError(f"the file {number} is missing")
            if any(version.commit >= len(checkout.commits) for version in file.versions):
                raise ValueError(f"the file {number} is of a commit that is not listed")
    except (FileNotFoundError, IsADirectoryError, ValueError, msgspec.DecodeError) as error:
        cause = f"it has no {schemas.INDEX_FILE}" if isinstance(error, OSError) else str(error)[:200]
        raise Refused(f"{schemas.HISTORY_FOLDER}/{storable(folder.name)} can't be read: {cause}.") from None
    return checkout


def _note(checkout: CheckoutHistory) -> str | None:
    if checkout.extent == Extent.TREE:
        return (
            "Only the tree was searched for secrets, as in every project's first scan. "
            "To search all commits, scan once with --history."
        )
    if checkout.lacks or not checkout.commits:
        return None
    commits = some(len(checkout.commits), "commit")
    return f"Searched for secrets: the tree, and {'its whole history of ' * (checkout.extent == Extent.ALL)}{commits}."


def _only_in_history(flagged: Flagged, result: ToolResult) -> Flagged:
    """Marks a finding whose secret has left the tree. It is then identified by its secret alone."""
    flagged.only_in_history, flagged.finding.help, flagged.finding.help_url = True, _HELP, None
    flagged.finding.fingerprint = result.collection.fingerprinter.identity(result.tool, "", None, str(flagged.secret))
    return flagged


def _name_commit(flagged: Flagged, commit: str) -> None:
    finding = flagged.finding
    finding.extras = changed(finding.extras or Extras(), commit=commit)
    finding.message = finding.message.partition(_ADDED.partition("{")[0])[0] + _ADDED.format(commit[:12])
    finding.message += schemas.NOT_IN_TREE if flagged.only_in_history else ""


def _as_flagged(secret: CarriedSecret, tool: str) -> Flagged:
    finding = Finding(
        ordinal=0,
        fingerprint="",
        tool=tool,
        rule=secret.rule,
        severity=secret.severity,
        severity_source="an earlier scan",
        secret=True,
        path=secret.path,
        line=secret.line,
        end_line=None,
        column=None,
        message=secret.message,
        snippet=MARK,
        cwe=[],
        cve=[],
        help=None,
        help_url=None,
        truncated=False,
    )
    return Flagged(finding, "", secret.message, None, (), None, from_tree=True, secret=secret.digest)
