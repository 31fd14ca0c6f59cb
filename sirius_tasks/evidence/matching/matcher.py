"""Pairs the findings of two scans one to one, from strong evidence to weak. Each pass sees only the unpaired."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import TypeVar

from msgspec import Struct

from sirius_tasks.core.trees import ABSOLUTE
from sirius_tasks.evidence.matching.candidates import Candidate, has_no_new_place, is_unchanged
from sirius_tasks.evidence.matching.checkout_roots import moved_root
from sirius_tasks.schemas.traits import Outline, Traits, same_basis, similarity, surroundings

# More than this share of its lines must be the same for an edited file or function to count as renamed, as in git.
SIMILAR = 0.5
_MAX_COMPARISONS = 10_000  # among the findings of one rule and text

Item = TypeVar("Item")
Group = list[Candidate]


@dataclass(eq=False)
class Rivals:
    """Identical findings among which the matcher had to guess."""

    olds: Group
    grew: bool  # there are more of them now, so a new one may be none of these

    @cached_property
    def bases(self) -> list[Traits]:
        """The rivals' traits, one for each distinct piece of code that they rest on."""
        traits = [each.traits for each in self.olds]
        return list({it.grounds.digest if it.grounds else it.code and it.code.basis: it for it in traits}.values())


class Pair(Struct, frozen=True, gc=False):
    old: Candidate
    new: Candidate
    rivals: Rivals | None = None  # set if the pair is a guess


def match(
    old: Iterable[Candidate], new: Iterable[Candidate], outline: Outline | None = None, *, same_root: bool = False
) -> list[Pair]:
    """Pairs old findings with new ones.

    `outline` is the new scan's. Without it nothing counts as renamed, since the old name may still exist.

    `same_root` says that the scans are known to share an absolute path.
    """
    matching = _Matching(old, new, same_root)
    matching.pair_unchanged()
    matching.pair_within_jobs()
    matching.pair_within_functions()
    matching.pair_despite_comments()
    matching.pair_by_aliases()
    matching.pair_by_further_places()
    matching.pair_by_fingerprint()
    if outline is not None and outline.entries:
        matching.pair_renamed(outline)
    matching.pair_with_history()
    return matching.pairs


def same_spot(finding: Candidate) -> Hashable:
    """What a finding shares with its twins."""
    traits = finding.traits
    return (traits.what, traits.where, finding.function) if traits.what else (finding.identity, finding.path)


class _Matching:
    def __init__(self, old: Iterable[Candidate], new: Iterable[Candidate], same_root: bool) -> None:
        # Dictionaries serve as ordered sets.
        self._old, self._new = (dict.fromkeys(sorted(side, key=_position)) for side in (old, new))
        self._roots = None if same_root else moved_root(self._old, self._new)
        self.pairs: list[Pair] = []

    def pair_unchanged(self) -> None:
        for olds, news in _join(self._old, self._new, lambda each: (each.fingerprint, each.path)):
            for old in olds:
                if news[0] in self._new and is_unchanged(old, news[0]):
                    self._pair(old, news[0])

    def pair_within_jobs(self) -> None:
        """The same step of a workflow's job, whichever version of its action it uses."""
        for key in (_step, lambda each: _step(each) and _bare_code(each)):
            for group in _join(self._old, self._new, key):
                self._pair_twins(*group)

    def pair_despite_comments(self) -> None:
        for group in _join(self._old, self._new, _bare_code):
            self._pair_twins(*group)

    def pair_within_functions(self) -> None:
        """The same rule and text in the same function, the same advisory in the same package, or the same port."""
        olds = [each for each in self._old if not each.traits.from_0_1_0]
        for group in _join(olds, self._new, lambda each: same_spot(each) if each.traits.what else self._printed(each)):
            self._pair_twins(*group)

    def pair_by_aliases(self) -> None:
        def names(each: Candidate) -> list[tuple[int, int]]:
            return [(what, each.traits.where) for what in (each.traits.what, *each.traits.aliases)]

        if any(each.traits.aliases for each in chain(self._old, self._new)):
            olds = [each for each in self._old if each.traits.what and not each.traits.code]
            self._pair_overlapping(olds, names)

    def pair_by_further_places(self) -> None:
        """The first of a finding's places was fixed, or the tool lists them in another order."""
        self._pair_overlapping([each for each in self._old if each.traits.places], lambda each: each.places)

    def pair_by_fingerprint(self) -> None:
        """Pairs findings of which one scan knew more than the other. The earlier passes have settled all others."""
        for kind in sorted({_knowledge(each) for each in self._old}):
            olds = [each for each in self._old if _knowledge(each) == kind]
            # Release 0.1.0 kept no marked results.
            news = [each for each in self._new if _knowledge(each) != kind and (kind or not each.marked)]
            for group in _join([each for each in olds if each.path], news, self._printed):
                self._pair_twins(*group)
            for group in _join([each for each in olds if not each.path], news, lambda each: each.identity):
                self._pair_twins(*group)

    def pair_renamed(self, outline: Outline) -> None:
        """Pairs findings whose function or file is gone with those in the same body under another name."""
        gone = [each for each in self._old if each.traits.file and surroundings(each.traits) not in outline]
        arrived = [each for each in self._new if each.traits.file]

        def pair_similar(key: Callable[[Candidate], Hashable]) -> None:
            for olds, news in _join(self._unpaired(gone), self._unpaired(arrived), key):
                before, after = ([*_by(side, same_spot).values()] for side in (olds, news))
                for group in _only_partners(before, after, lambda one, other: _came_along(one[0], other[0], outline)):
                    self._pair_twins(*group)

        pair_similar(_step_in_any_file)
        keys: list[Callable[[Candidate], Hashable]] = [
            lambda each: (_body(each), each.traits.where),
            lambda each: (_body(each), each.function, _file_sketch(each), (each.path or "").rpartition("/")[2]),
            lambda each: (_body(each), each.function, _file_sketch(each)),
            lambda each: (_body(each), each.function),
        ]
        for key in keys:
            for olds, news in _join(self._unpaired(gone), self._unpaired(arrived), key):
                if len(_by(olds, same_spot)) == len(_by(news, same_spot)) == 1:
                    self._pair_twins(olds, news)
        for olds, news in _join(self._unpaired(gone), self._unpaired(arrived), _body):
            if len(_by(olds, same_spot)) == len(_by(news, same_spot)) == 1:
                self._pair_twins(olds, news)
            else:
                self._guess(olds, news)
        pair_similar(lambda each: (each.traits.what, each.function))
        pair_similar(lambda each: each.traits.what)

    def pair_with_history(self) -> None:
        """Pairs a secret that has left the tree and is still in a commit, or that has come back."""
        secrets = [each for each in self._old if each.traits.secret]
        for olds, news in _join(secrets, self._new, lambda each: each.traits.secret):
            if any(each.traits.only_in_history for each in (*olds, *news)):
                self._pair_twins(olds, news)

    def _pair_overlapping(self, olds: Group, keys: Callable[[Candidate], Iterable[Hashable]]) -> None:
        owners: dict[Hashable, Candidate] = {}

        def owner(each: Candidate) -> Candidate:
            return next((owners[key] for key in keys(each) if key in owners), each)

        for each in olds:
            owners |= dict.fromkeys(keys(each), owner(each))
        for group in _join(olds, self._new if olds else (), owner):
            self._pair_twins(*group)

    def _pair_twins(self, olds: Group, news: Group) -> None:
        """Pairs findings that nothing but their surroundings tells apart."""
        if len(olds) > 1 or len(news) > 1:
            for evidence in (_detail, _neighbours, _further_places):
                for some, others in _join(self._unpaired(olds), self._unpaired(news), evidence):
                    if len(some) == len(others):
                        self._pair_in_order(some, others)
            for old, new in _only_partners(self._unpaired(olds), self._unpaired(news), _share_a_neighbour):
                self._pair(old, new)
            olds, news = self._unpaired(olds), self._unpaired(news)
        if len(olds) == len(news) == 1 or _on_the_same_lines_without_context(olds, news):
            self._pair_in_order(olds, news)
        else:
            self._guess(olds, news)

    def _guess(self, olds: Group, news: Group) -> None:
        rivals = Rivals(olds, grew=len(news) > len(olds))
        pairs = _nearest(olds, news) if rivals.grew else ((old, new) for new, old in _nearest(news, olds))
        for old, new in pairs:
            self._pair(old, new, rivals)

    def _pair_in_order(self, olds: Group, news: Group) -> None:
        for old, new in zip(olds, news, strict=True):
            self._pair(old, new)

    def _pair(self, old: Candidate, new: Candidate, rivals: Rivals | None = None) -> None:
        if old in self._old and new in self._new and has_no_new_place(old.traits, new.traits):
            del self._old[old], self._new[new]
            self.pairs.append(Pair(old, new, rivals))

    def _unpaired(self, findings: Group) -> Group:
        return [each for each in findings if each in self._old or each in self._new]

    def _printed(self, finding: Candidate) -> Hashable:
        """A key for comparing by fingerprint.

        That has only the last part of an absolute path, so the key adds the rest.
        """
        path = finding.path if finding.path and ABSOLUTE.match(finding.path) else None
        if path and self._roots:
            path = path.removeprefix(self._roots[0 if finding in self._old else 1])
        return finding.identity, path


def _by(items: Iterable[Item], key: Callable[[Item], Hashable]) -> dict[Hashable, list[Item]]:
    groups: dict[Hashable, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def _join(
    olds: Iterable[Candidate], news: Iterable[Candidate], key: Callable[[Candidate], Hashable]
) -> list[tuple[Group, Group]]:
    """The old and the new findings of each key that both sides have. The key None joins nothing."""
    before = _by(olds, key)
    after = _by(news, key) if before else {}
    return [(before[shared], group) for shared, group in after.items() if shared is not None and shared in before]


def _only_partners(
    olds: Sequence[Item], news: Sequence[Item], fit: Callable[[Item, Item], bool]
) -> list[tuple[Item, Item]]:
    """The pairs that fit each other and nothing else."""
    if len(olds) * len(news) > _MAX_COMPARISONS:
        return []
    fitting = [(a, b) for a, old in enumerate(olds) for b, new in enumerate(news) if fit(old, new)]
    by_old, by_new = _by(fitting, lambda pair: pair[0]), _by(fitting, lambda pair: pair[1])
    return [(olds[a], news[b]) for a, b in fitting if len(by_old[a]) == len(by_new[b]) == 1]


def _nearest(fewer: Group, more: Group) -> Iterator[tuple[Candidate, Candidate]]:
    """Keeps the order, and leaves out those of `more` whose successor lies nearer."""
    index, spare = 0, len(more) - len(fewer)
    for finding in fewer:
        line = finding.line or 0
        while spare and abs((more[index + 1].line or 0) - line) < abs((more[index].line or 0) - line):
            index, spare = index + 1, spare - 1
        yield finding, more[index]
        index += 1


def _position(finding: Candidate) -> tuple[str, int, int]:
    return finding.path or "", finding.line or 0, int(finding.fingerprint[33:])


def _knowledge(finding: Candidate) -> int:
    """How much its scan knew of it."""
    traits = finding.traits
    return 0 if traits.from_0_1_0 else 1 if not traits.what else 2 if not traits.code else 3


def _bare_code(finding: Candidate) -> Hashable:
    grounds = finding.traits.grounds
    return (grounds.what, finding.traits.where) if grounds and grounds.what else None


def _step(finding: Candidate) -> Hashable:
    step = _step_in_any_file(finding)
    return step and (step, finding.traits.where)


def _step_in_any_file(finding: Candidate) -> Hashable:
    grounds = finding.traits.grounds
    return (grounds.what, grounds.digest) if grounds and grounds.what and grounds.in_job else None


def _detail(finding: Candidate) -> Hashable:
    return finding.traits.detail or None


def _neighbours(finding: Candidate) -> Hashable:
    code = finding.traits.code
    return code and (code.before, code.after)


def _further_places(finding: Candidate) -> Hashable:
    return finding.traits.places or None


def _share_a_neighbour(old: Candidate, new: Candidate) -> bool:
    one, other = old.traits.code, new.traits.code
    return bool(one and other and (one.before == other.before or one.after == other.after))


def _on_the_same_lines_without_context(olds: Group, news: Group) -> bool:
    if len(olds) != len(news) or all(each.traits.code for each in (*olds, *news)):
        return False
    return all(old.line and old.line == new.line for old, new in zip(olds, news, strict=True))


def _file_sketch(finding: Candidate) -> bytes:
    return finding.traits.file.sketch if finding.traits.file else b""


def _body(finding: Candidate) -> Hashable:
    code = finding.traits.code
    return finding.traits.what, code.body if code and code.function else _file_sketch(finding)


def _came_along(old: Candidate, new: Candidate, outline: Outline) -> bool:
    if old.traits.where not in outline and old.function == new.function:
        return similarity(_file_sketch(old), _file_sketch(new)) > SIMILAR or _similar_bodies(old, new)
    return bool(old.function and new.function) and _similar_bodies(old, new)


def _similar_bodies(old: Candidate, new: Candidate) -> bool:
    one, other = old.traits.code, new.traits.code
    return bool(one and other and same_basis(old.traits, new.traits) and similarity(one.sketch, other.sketch) > SIMILAR)
