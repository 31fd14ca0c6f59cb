"""Finds the descriptors that SARIF's results and notifications refer to, and their messages."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from sirius_tasks.core import ratings
from sirius_tasks.core.redaction import MAX_TEXT, clip
from sirius_tasks.scanner.formats.documents import MAX_NAME_LENGTH, MAX_SHARED_TEXT
from sirius_tasks.scanner.formats.packages import advisory_ids
from sirius_tasks.scanner.formats.sarif_severity import Rated, stated_severity
from sirius_tasks.scanner.formats.sarif_shapes import (
    Component,
    ComponentReference,
    Descriptor,
    Override,
    Properties,
    Reference,
    SarifRun,
    Text,
)
from sirius_tasks.scanner.scan.results import Rule

_UNDESCRIBED = Descriptor()
_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{(\d{1,4})\}")


@dataclass(frozen=True)
class Described:
    """A resolved descriptor: the rule, severity, level and message templates that its results inherit."""

    rule: Rule
    descriptor: Descriptor
    component: Component
    severity: Rated | None
    level: str | None
    aliases: list[str]  # other ids of the rule, which osv-scanner uses for those of the advisory

    def message(self, message: Text | str | None) -> str:
        if not isinstance(message, Text):
            return clip(message or self._summary())
        text = message.text or message.markdown
        if not text and message.id:
            own, shared = self.descriptor.messageStrings or {}, self.component.globalMessageStrings or {}
            text = clip(text_of(own.get(message.id) or shared.get(message.id)) or "", MAX_SHARED_TEXT)
        elif text and not message.arguments:
            # Without arguments, leave braces alone: few tools escape them, and many quote text such as ${{ x }}.
            return clip(text)
        arguments = [str(argument) for argument in message.arguments or []]
        if not text:
            return clip(" ".join([self._summary(), *arguments]))
        room = MAX_TEXT

        def fill(match: re.Match[str]) -> str:
            nonlocal room
            if match[1] is None:
                return match[0][0]
            value = arguments[int(match[1])] if int(match[1]) < len(arguments) else match[0]
            # A template may repeat a long argument many times. Stop filling once the rest will be cut anyway.
            value = value if room >= 0 else ""
            room -= len(value)
            return value

        return clip(_PLACEHOLDER.sub(fill, clip(text)))

    def _summary(self) -> str:
        summary = text_of(self.descriptor.shortDescription) or text_of(self.descriptor.fullDescription)
        return clip(summary or self.rule.id, MAX_SHARED_TEXT)


class Descriptors:
    """The rules, or the kinds of notification, of one run's driver and extensions."""

    def __init__(self, run: SarifRun, kind: Literal["rules", "notifications"]) -> None:
        self._kind = kind
        self._components = [run.tool.driver, *(run.tool.extensions or [])]
        self._extensions = _positions(self._components[1:])
        self._taxonomies = run.taxonomies or []
        self._taxonomy_positions = _positions(self._taxonomies)
        # By id or guid, under the number of the component, and under None for a search of all components.
        self._by_name: dict[tuple[int | None, str | None], tuple[Component, Descriptor]] = {}
        for number, component in enumerate(self._components):
            for each in getattr(component, kind) or []:
                for key in filter(None, (each.id, each.guid)):
                    self._by_name.setdefault((number, str(key)), (component, each))
                    self._by_name.setdefault((None, str(key)), (component, each))
        self._known: dict[Reference, Described] = {}
        self._by_identity: dict[tuple[int, int], Described] = {}

    def find(self, reference: Reference) -> Described:
        if reference not in self._known:
            component, descriptor = self._look_up(reference)
            key = id(component), id(descriptor)
            if key not in self._by_identity:
                self._by_identity[key] = self._describe(component, descriptor)
            described = self._by_identity[key]
            name = clip(str(reference.id or descriptor.id or descriptor.name or "unknown"), MAX_NAME_LENGTH)
            rule = described.rule
            rule = rule._replace(
                id=name, cwe=ratings.cwes_in([name, *rule.cwe]), cve=ratings.cves_in([name, *rule.cve])
            )
            self._known[reference] = replace(described, rule=rule)
        return self._known[reference]

    def ids(self) -> set[str]:
        return {str(descriptor.id) for _, descriptor in self._by_name.values() if descriptor.id}

    def names(self) -> set[str]:
        return {descriptor.name for _, descriptor in self._by_name.values() if descriptor.name}

    def levels(self, overrides: list[Override] | None) -> dict[str, str]:
        """The levels that an invocation has set, by id."""
        return {
            self.find(each.descriptor).rule.id: level for each in overrides or [] if (level := each.configuration.level)
        }

    def cwes(self, references: Iterable[Reference | None]) -> Iterator[str]:
        """The ids of these taxa. One in the CWE taxonomy gets the prefix "CWE-", since tools give the bare number."""
        for reference in filter(None, references):
            number = _position(self._taxonomy_positions, reference.toolComponent)
            names = [reference.toolComponent and reference.toolComponent.name]
            names += [] if number is None else [self._taxonomies[number].name]
            yield f"CWE-{reference.id}" if "CWE" in names or "cwe" in names else str(reference.id)

    def _look_up(self, reference: Reference) -> tuple[Component, Descriptor]:
        # A component's index refers to `extensions`. If no extension matches, search the driver as well.
        extension = _position(self._extensions, reference.toolComponent)
        number = None if extension is None else extension + 1
        component = self._components[number or 0]
        descriptors: list[Descriptor] = getattr(component, self._kind) or []
        name = "" if reference.id is None else str(reference.id)
        indexed = None
        if reference.index is not None and 0 <= reference.index < len(descriptors):
            indexed = descriptors[reference.index]
            if not name or str(indexed.id) in (name, name.rpartition("/")[0], name.partition("/")[0]):
                return component, indexed
        # If index and id disagree, as in merged reports, trust the id. A result's id may be "RULE/suffix".
        for key in (reference.guid, name, name.rpartition("/")[0]):
            if found := self._by_name.get((number, key)):
                return found
        return component, indexed or _UNDESCRIBED

    def _describe(self, component: Component, descriptor: Descriptor) -> Described:
        labels = labels_of(descriptor.properties)
        related = self.cwes(each.target for each in descriptor.relationships or [])
        title = [descriptor.name or "", text_of(descriptor.shortDescription) or ""]
        explanation = text_of(descriptor.help) or text_of(descriptor.fullDescription)
        rule = Rule(
            id="",
            cwe=ratings.cwes_in([*labels, *related, descriptor.helpUri or "", *title]),
            cve=ratings.cves_in([*labels, *(descriptor.deprecatedIds or [])]),
            help=clip(explanation, MAX_SHARED_TEXT) if explanation else None,
            help_url=ratings.web_link(descriptor.helpUri and clip(descriptor.helpUri, MAX_SHARED_TEXT)),
            secret=is_tagged_secret(labels),
        )
        level = descriptor.defaultConfiguration.level if descriptor.defaultConfiguration else None
        severity = stated_severity(descriptor.properties, "rule")
        return Described(rule, descriptor, component, severity, level, advisory_ids(descriptor.deprecatedIds or []))


def text_of(text: Text | str | None) -> str | None:
    return text.text or text.markdown if isinstance(text, Text) else text


def labels_of(properties: Properties) -> list[str]:
    """Tags, and the CWEs that some tools keep beside them."""
    if not properties:
        return []
    labels = [str(tag) for tag in _listed(properties.get("tags"))]
    for cwe in _listed(properties.get("cwe") or properties.get("CWE")):
        labels.append(f"CWE-{cwe}" if str(cwe).isdigit() else str(cwe))
    return labels


def is_tagged_secret(labels: list[str]) -> bool:
    return any(label.lower() in ("secret", "secrets") for label in labels)


def _listed(value: object) -> list[object]:
    if isinstance(value, list):
        return value
    return [value] if value else []


def _positions(components: list[Component]) -> dict[int | str, int]:
    """Maps each way to refer to a component (index, guid or name) to its index."""
    numbered = reversed(list(enumerate(components)))
    return {key: number for number, each in numbered for key in (number, each.guid, each.name) if key is not None}


def _position(positions: dict[int | str, int], reference: ComponentReference | None) -> int | None:
    keys = (reference.index, reference.guid, reference.name) if reference else ()
    return next((positions[key] for key in keys if key in positions), None)
