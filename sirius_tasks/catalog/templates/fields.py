"""Reads a template's fields with the types that the agent's parser demands, and notes how to fix the others."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from sirius_tasks.catalog.errors import BadFile
from sirius_tasks.catalog.templates.edits import Edit, Editor, quote, spell
from sirius_tasks.catalog.templates.yaml_tree import Node

_DECIMAL = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]{1,2})?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")


@dataclass(frozen=True)
class Correction:
    line: int
    reason: str


class Notes:
    """What one reading of a template found."""

    def __init__(self, text: str) -> None:
        self.editor = Editor(text)
        self.corrections: list[Correction] = []
        self.edits: list[Edit] = []
        self.values: list[Any] = []  # each value as it is meant. Correcting the file must not change these

    def correct(self, node: Node, spelling: str, reason: str) -> None:
        self.corrections.append(Correction(node.line, reason))
        self.edits.append(self.editor.replace(node, spelling))


class Section:
    """One mapping of a template. Its methods return what a field means, or raise BadFile with the field and line."""

    def __init__(self, node: Node, prefix: str, notes: Notes, required: tuple[str, ...] = ()) -> None:
        if not isinstance(node.value, dict | None):
            raise BadFile(f"{prefix.rstrip('.') or 'a template'} must be a mapping of fields", node.line)
        self.node, self.fields, self.prefix, self.notes = node, dict(node.value or {}), prefix, notes
        # Agents ignore a key in another letter case. That makes the file unusable only if the key is required.
        for name, key in (node.keys or {}).items():
            if (meant := name.lower()) in required and meant not in self.fields:
                self.fields[meant] = self.fields[name]
                notes.correct(key, spell(key, meant), f'the key "{name}" must be "{meant}"')

    def get(self, name: str) -> Node:
        return self.fields.get(name) or Node(None, self.node.line)

    def has(self, name: str) -> bool:
        return bool(self.get(name).value)

    def line(self, name: str) -> int:
        return self.get(name).line

    def section(self, name: str, required: tuple[str, ...] = ()) -> "Section":
        return Section(self.get(name), f"{self.prefix}{name}.", self.notes, required)

    def text(self, name: str, *, join: bool = False) -> str:
        """One text. A list is taken for one if it has at most one item, or with `join`."""
        node = self.get(name)
        if isinstance(node.value, str | None):
            return self._note(node.value or "")
        if isinstance(node.value, dict) or (len(node.value) > 1 and not join):
            raise BadFile(f"{self.prefix}{name} must be one text", node.line)
        text = ", ".join(str(item.value) for item in self._items(name) if item.value)
        self.notes.correct(node, quote(text), f"{self.prefix}{name} must be one text, not a list")
        return self._note(text)

    def required(self, name: str) -> str:
        if not (text := self.text(name)).strip():
            raise BadFile(f"{self.prefix}{name} is missing", self.line(name))
        return text

    def texts(self, name: str) -> list[str]:
        node, items = self.get(name), self._items(name)
        texts = [str(item.value) for item in items if item.value]
        if isinstance(node.value, str):
            self._make_list(name, node.value)
        self.notes.values.append(texts)
        return texts

    def choice(self, name: str, choices: tuple[str, ...]) -> str:
        node = self.get(name)
        if not isinstance(node.value, str | None):
            raise BadFile(f"{self.prefix}{name} must be one of {', '.join(choices)}", node.line)
        return self._note(self._choose(name, node, choices, {}) if node.value else "")

    def choices(self, name: str, noun: str, choices: tuple[str, ...], synonyms: Mapping[str, str]) -> list[str]:
        node = self.get(name)
        if isinstance(node.value, str):
            meant = node.value and self._choose(noun, node, choices, synonyms, edit=False)
            self._make_list(name, meant)
            chosen = [meant] if meant else []
        else:
            chosen = [self._choose(noun, n, choices, synonyms) for n in self._items(name) if n.value is not None]
        self.notes.values.append(chosen)
        return chosen

    def number(self, name: str, wanted: str = "a number", most: int | None = None) -> None:
        node = self.get(name)
        if node.value is None:
            return
        text = node.value.strip() if isinstance(node.value, str) else "..."
        if not (most or node.quoted) and _NOT_FINITE.fullmatch(text):
            return
        number = _number(text)
        if number is None or (most and not 0 <= number <= most):
            raise BadFile(f'{name} "{text[:80]}" is not {wanted}', node.line)
        if node.quoted or text != node.value:
            self.notes.correct(
                node, f"{number:f}", f'{self.prefix}{name} "{text[:80]}" must be a number without quotes'
            )
        self.notes.values.append(number)

    def _items(self, name: str) -> list[Node]:
        node = self.get(name)
        items = node.value if isinstance(node.value, list) else [node]
        for item in items:
            if not isinstance(item.value, str | None):
                raise BadFile(f'{self.prefix}{name} must hold only texts: quote one that has ": " in it', item.line)
        return items

    def _make_list(self, name: str, value: str) -> None:
        node = self.get(name)
        spelling = f"[{spell(node, value)}]" if value else "[]"
        self.notes.correct(node, spelling, f"{self.prefix}{name} must be a list, not one value")

    def _choose(
        self, noun: str, node: Node, choices: tuple[str, ...], synonyms: Mapping[str, str], *, edit: bool = True
    ) -> str:
        given = str(node.value)
        meant = synonyms.get(folded := given.strip().lower(), folded)
        if meant not in choices:
            raise BadFile(f'{noun} "{given[:80]}" is not one of {", ".join(choices)}', node.line)
        if meant != given:
            self.notes.corrections.append(Correction(node.line, f'{noun} "{given[:80]}" must be "{meant}"'))
            if edit:
                self.notes.edits.append(self.notes.editor.replace(node, spell(node, meant)))
        return meant

    def _note(self, text: str) -> str:
        self.notes.values.append(text)
        return text


def _number(text: str) -> Decimal | None:
    """The number that Go's YAML library reads, which allows `1_000` and `0x1` too."""
    digits = text.replace("_", "") if text[:1] not in "._" else text
    if len(digits) > 100 or not digits.isascii():
        return None
    if _DECIMAL.fullmatch(digits):
        return Decimal(digits)
    with suppress(ValueError):
        return Decimal(int(digits, 0)) if "_" not in digits else None
    return None
