"""Finds the descriptors that SARIF's results and notifications refer to, and their messages."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from sirius_tasks.core import ratings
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
from sirius_tasks.schemas.evidence_enums import Severity

SEVERITY_PROPERTIES = (
    "security-severity",
    "cvssv3_baseScore",
    "issue_severity",
    "severity",
    "securityRisk",
    "DevSkimSeverity",
)
_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{(\d{1,4})\}")


@dataclass(frozen=True)
class Described:
    """A resolved descriptor: the rule, severity, level and message templates that its results inherit."""

    rule: Rule
    descriptor: Descriptor
    component: Component
    severity: tuple[Severity, str] | None
    level: str | None

    def message(self, message: Text | str | None) -> str:
        if not isinstance(message, Text):
            return message or self._summary()
        text = message.text or message.markdown
        if not text and message.id:
            own, shared = self.descriptor.messageStrings or {}, self.component.globalMessageStrings or {}
            text = text_of(own.get(message.id) or shared.get(message.id))
        elif text and not message.arguments:
            # Without arguments, leave braces alone: few tools escape them, and many quote text such as ${{ x }}.
            return text
        arguments = [str(argument) for argument in message.arguments or []]
        if not text:
            return " ".join([self._summary(), *arguments])

        def fill(match: re.Match[str]) -> str:
            if match[1] is None:
                return match[0][0]
            return arguments[int(match[1])] if int(match[1]) < len(arguments) else match[0]

        return _PLACEHOLDER.sub(fill, text)

    def _summary(self) -> str:
        return text_of(self.descriptor.shortDescription) or text_of(self.descriptor.fullDescription) or self.rule.id


class Descriptors:
    """The rules, or the kinds of notification, of one run's driver and extensions."""

    def __init__(self, run: SarifRun, kind: Literal["rules", "notifications"]) -> None:
        self._run = run
        self._kind = kind
        self._components = [run.tool.driver, *(run.tool.extensions or [])]
        self._by_name = [
            {str(key): each for each in reversed(getattr(component, kind) or []) for key in (each.id, each.guid) if key}
            for component in self._components
        ]
        self._known: dict[Reference, Described] = {}

    def find(self, reference: Reference) -> Described:
        if reference not in self._known:
            self._known[reference] = self._describe(reference, *self._look_up(reference))
        return self._known[reference]

    def levels(self, overrides: list[Override] | None) -> dict[str, str]:
        """The levels that an invocation has set, by id."""
        return {
            self.find(each.descriptor).rule.id: level for each in overrides or [] if (level := each.configuration.level)
        }

    def cwes(self, references: Iterable[Reference | None]) -> Iterator[str]:
        """The ids of these taxa. One in the CWE taxonomy gets the prefix "CWE-", since tools give the bare number."""
        taxonomies = self._run.taxonomies or []
        for reference in filter(None, references):
            component = reference.toolComponent or ComponentReference()
            names = [component.name, *(taxonomies[number].name for number in _named(taxonomies, component))]
            yield f"CWE-{reference.id}" if "CWE" in (str(name).upper() for name in names) else str(reference.id)

    def _look_up(self, reference: Reference) -> tuple[Component, Descriptor]:
        numbers = list(range(len(self._components)))
        if reference.toolComponent:
            # A component's index refers to `extensions`. If no extension matches, search the driver as well.
            numbers = [number + 1 for number in _named(self._components[1:], reference.toolComponent)] or numbers
        component = self._components[numbers[0]]
        descriptors: list[Descriptor] = getattr(component, self._kind) or []
        name = "" if reference.id is None else str(reference.id)
        indexed = None
        if reference.index is not None and 0 <= reference.index < len(descriptors):
            indexed = descriptors[reference.index]
            if not name or f"{name}/".startswith(f"{indexed.id}/"):
                return component, indexed
        # If index and id disagree, as in merged reports, trust the id. A result's id may be "RULE/suffix".
        for key in (reference.guid, name, name.rpartition("/")[0]):
            for number in numbers:
                if key in self._by_name[number]:
                    return self._components[number], self._by_name[number][key]
        return component, indexed or Descriptor()

    def _describe(self, reference: Reference, component: Component, descriptor: Descriptor) -> Described:
        name = str(reference.id or descriptor.id or descriptor.name or "unknown")
        labels = labels_of(descriptor.properties)
        related = self.cwes(each.target for each in descriptor.relationships or [])
        title = [descriptor.name or "", text_of(descriptor.shortDescription) or ""]
        rule = Rule(
            id=name,
            cwe=ratings.cwes_in([name, *labels, *related, descriptor.helpUri or "", *title]),
            cve=ratings.cves_in([name, *labels]),
            help=text_of(descriptor.help) or text_of(descriptor.fullDescription) or None,
            help_url=ratings.web_link(descriptor.helpUri),
            secret=is_tagged_secret(labels),
        )
        level = descriptor.defaultConfiguration.level if descriptor.defaultConfiguration else None
        return Described(rule, descriptor, component, stated_severity(descriptor.properties, "rule"), level)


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


def stated_severity(properties: Properties, owner: str) -> tuple[Severity, str] | None:
    if properties:
        for name in SEVERITY_PROPERTIES:
            if (value := properties.get(name)) is None:
                continue
            severity = ratings.from_word(value)
            # Tools write a score of 0 for "not scored yet", also on results of level error.
            if severity is None and (score := ratings.score_of(value)) and score > 0:
                severity = ratings.from_score(score)
            if severity:
                return severity, f"{owner} property {name}"
    return None


def _listed(value: object) -> list[object]:
    if isinstance(value, list):
        return value
    return [value] if value else []


def _named(components: list[Component], reference: ComponentReference) -> list[int]:
    if reference.index is not None and 0 <= reference.index < len(components):
        return [reference.index]
    return [
        number
        for number, each in enumerate(components)
        if (reference.guid and each.guid == reference.guid) or (reference.name and each.name == reference.name)
    ]
