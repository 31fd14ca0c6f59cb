"""YAML as a tree that keeps each value's line and spelling, so that `1.10` is not read as a number."""

import re
from dataclasses import dataclass
from typing import Any

import yaml

from sirius_tasks.catalog.errors import BadFile

MAX_DEPTH = 50
MAX_VALUES = 200_000  # with aliases expanded, as the agent's parser will expand them

_NULLS = ("", "~", "null", "Null", "NULL")
_STANDARD_TAG = re.compile(r"!|tag:yaml\.org,2002:(str|int|float|bool|null|binary|timestamp|seq|map)")


@dataclass(frozen=True)
class Node:
    value: "str | list[Node] | dict[str, Node] | None"
    line: int
    size: int = 1


def parse_yaml(content: bytes) -> Node:
    """The file's one document. It is built from events: PyYAML's own composer has no limit on depth or aliases."""
    parser = yaml.CBaseLoader(content)
    try:
        documents = _Composer(parser).documents()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        tabs = mark and content.split(b"\n", mark.line)[-1].lstrip(b" ").startswith(b"\t")
        problem = "indent with spaces, not tabs" if tabs else error.problem
        raise BadFile(f"not valid YAML: {problem}", mark.line + 1 if mark else None) from None
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise BadFile(f"not valid YAML text ({error.reason}): save it as UTF-8", line) from None
    if not documents:
        raise BadFile("the file is empty", 1)
    return documents[0]


class _Composer:
    def __init__(self, parser: Any) -> None:
        self.next_event = parser.get_event
        self.anchors: dict[str, Node] = {}
        self.values = 0

    def documents(self) -> list[Node]:
        found: list[Node] = []
        while not isinstance(event := self.next_event(), yaml.StreamEndEvent):
            if (
                isinstance(event, yaml.DocumentStartEvent)
                and (node := self.node(self.next_event(), 0)).value is not None
            ):
                if found:
                    raise BadFile("a second YAML document: put each template in a file of its own", node.line)
                found.append(node)
        return found

    def node(self, event: Any, depth: int) -> Node:
        line, before = event.start_mark.line + 1, self.values
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise BadFile(f"the alias *{str(event.anchor)[:80]} names no value that ends before it", line)
            return self.counted(self.anchors[event.anchor], line)
        if event.tag and not _STANDARD_TAG.fullmatch(event.tag):
            raise BadFile(f"the YAML tag {event.tag[:80]} is not supported", line)
        if depth > MAX_DEPTH:
            raise BadFile(f"nested more than the limit of {MAX_DEPTH} levels deep", line)
        if isinstance(event, yaml.ScalarEvent):
            node = Node(None if not event.style and event.value in _NULLS else event.value, line)
            self.counted(node, line)
        else:
            self.counted(Node(None, line), line)
            items = []
            while not isinstance(inner := self.next_event(), yaml.CollectionEndEvent):
                items.append(self.node(inner, depth + 1))
            is_list = isinstance(event, yaml.SequenceStartEvent)
            node = Node(items if is_list else self.mapping(items), line, self.values - before)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def counted(self, node: Node, line: int) -> Node:
        self.values += node.size
        if self.values > MAX_VALUES:
            raise BadFile(f"more than the limit of {MAX_VALUES:,} values, with each alias expanded", line)
        return node

    def mapping(self, items: list[Node]) -> dict[str, Node]:
        own: dict[str, Node] = {}
        for key, value in zip(items[::2], items[1::2], strict=True):
            if not isinstance(key.value, str):
                raise BadFile("a key must be text", key.line)
            if key.value in own:
                raise BadFile(f'the key "{key.value[:80]}" appears twice', key.line)
            own[key.value] = value
        if merged := own.pop("<<", None):
            for base in merged.value if isinstance(merged.value, list) else [merged]:
                if not isinstance(base.value, dict):
                    raise BadFile("<< can merge only mappings", merged.line)
                for name, value in base.value.items():
                    own.setdefault(name, value)
        return own
