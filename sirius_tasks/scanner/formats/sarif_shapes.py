"""The parts of SARIF 2.1.0 that we read, under the standard's names. Tools write null for much that they leave out."""

from typing import Any

import msgspec
from msgspec import Raw, Struct

from sirius_tasks.scanner.formats.oddities import TolerantDecoder

DECODER = TolerantDecoder(
    decisive=frozenset(
        {"runs", "tool", "driver", "extensions", "rules", "defaultConfiguration", "ruleConfigurationOverrides"}
        | {"invocations", "executionSuccessful", "toolExecutionNotifications", "toolConfigurationNotifications"}
        | {"results", "ruleId", "locations", "physicalLocation", "artifactLocation", "uri"}
    ),
    indexed=frozenset(
        {"runs", "extensions", "rules", "notifications", "invocations", "artifacts", "logicalLocations", "taxonomies"}
    ),
)

Properties = dict[str, Any] | None
Number = int | float | str | None


class Text(Struct, gc=False):
    text: str | None = None
    markdown: str | None = None
    id: str | None = None
    arguments: list[Any] | None = None


class ArtifactLocation(Struct, frozen=True, gc=False):
    uri: str | None = None
    uriBaseId: str | None = None
    index: int | None = None


class Region(Struct, gc=False):
    startLine: Number = None
    endLine: Number = None
    startColumn: Number = None
    snippet: Text | str | None = None


class PhysicalLocation(Struct, gc=False):
    artifactLocation: ArtifactLocation | None = None
    region: Region | None = None
    contextRegion: Region | None = None


class LogicalLocation(Struct, gc=False):
    fullyQualifiedName: str | None = None
    name: str | None = None
    index: int | None = None


class Location(Struct, gc=False):
    id: int | None = None
    physicalLocation: PhysicalLocation | None = None
    logicalLocations: list[LogicalLocation] | None = None


class ComponentReference(Struct, frozen=True, gc=False):
    name: str | None = None
    index: int | None = None
    guid: str | None = None


class Reference(Struct, frozen=True, gc=False):
    id: str | int | None = None
    index: int | None = None
    guid: str | None = None
    toolComponent: ComponentReference | None = None


class Relationship(Struct):
    target: Reference | None = None


class Configuration(Struct):
    level: str | None = None


class Descriptor(Struct):
    id: str | int | None = None
    guid: str | None = None
    deprecatedIds: list[str] | None = None
    name: str | None = None
    shortDescription: Text | str | None = None
    fullDescription: Text | str | None = None
    help: Text | str | None = None
    helpUri: str | None = None
    messageStrings: dict[str, Text | str] | None = None
    defaultConfiguration: Configuration | None = None
    relationships: list[Relationship] | None = None
    properties: Properties = None


class Component(Struct):
    name: str | None = None
    guid: str | None = None
    version: Number = None
    semanticVersion: Number = None
    rules: list[Descriptor] | None = None
    notifications: list[Descriptor] | None = None
    globalMessageStrings: dict[str, Text | str] | None = None


class Tool(Struct):
    driver: Component = msgspec.field(default_factory=Component)
    extensions: list[Component] | None = None


class Thrown(Struct):
    message: Text | str | None = None


class Notification(Struct):
    level: str | None = None
    message: Text | str | None = None
    descriptor: Reference | None = None
    locations: list[Location] | None = None
    exception: Thrown | None = None


class Override(Struct):
    descriptor: Reference = Reference()
    configuration: Configuration = msgspec.field(default_factory=Configuration)


class Invocation(Struct):
    executionSuccessful: bool | None = None
    processStartFailureMessage: str | None = None
    toolExecutionNotifications: list[Notification] | None = None
    toolConfigurationNotifications: list[Notification] | None = None
    ruleConfigurationOverrides: list[Override] | None = None
    notificationConfigurationOverrides: list[Override] | None = None
    workingDirectory: ArtifactLocation | None = None


class Artifact(Struct):
    location: ArtifactLocation | None = None


class VersionControl(Struct):
    mappedTo: ArtifactLocation | None = None


class Suppression(Struct, gc=False):
    kind: str | None = None
    status: Any = None
    state: Any = None  # the name of `status` in drafts of 2.1.0


class Provenance(Struct, gc=False):
    invocationIndex: int | None = None


class ResultStatus(Struct, gc=False):
    """The members of a result that decide whether it is a finding, and which rule and level it has."""

    kind: str | None = None
    baselineState: str | None = None
    suppressions: list[Suppression] | None = None
    ruleId: str | int | None = None
    ruleIndex: int | None = None
    rule: Reference | None = None
    level: str | None = None


class Result(ResultStatus, gc=False):
    message: Text | str | None = None
    locations: list[Location] | None = None
    relatedLocations: list[Location] | None = None
    analysisTarget: ArtifactLocation | None = None
    partialFingerprints: Properties = None
    provenance: Provenance | None = None
    taxa: list[Reference] | None = None
    properties: Properties = None


class SarifRun(Struct):
    tool: Tool = msgspec.field(default_factory=Tool)
    results: list[Raw] | None = None  # decoded one at a time, to keep memory low
    invocations: list[Invocation] | None = None
    artifacts: list[Artifact] | None = None
    logicalLocations: list[LogicalLocation] | None = None
    originalUriBaseIds: dict[str, ArtifactLocation] | None = None
    versionControlProvenance: list[VersionControl] | None = None
    taxonomies: list[Component] | None = None
    externalPropertyFileReferences: Properties = None
    properties: Properties = None


class Log(Struct):
    runs: list[SarifRun] | None = None
