"""YAML as a tree that keeps each value's place and spelling, so that `1.10` stays text and a value can be edited."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

import yaml

from sirius_tasks.catalog.errors import BadFile

MAX_DEPTH = 50
MAX_VALUES = 200_000  # with aliases expanded, as the agent's parser will expand them

_NULLS = ("", "~", "null", "Null", "NULL")
_CORE_TAG = "tag:yaml.org,2002:"
# Agents ignore a tag that they don't know. These would make a careless reader in Python run code.
_UNSAFE_TAG = f"{_CORE_TAG}python/"
# Common causes of a syntax error, which the parser's own message does not name.
_HINTS = {
    r"^ *\t": "indent with spaces, not tabs",
    r"^```": "remove the lines with ```",
    r"^[ -]*(\w+:)?\xa0": "replace the no-break space with a plain one",
}
_TAGGED_VALUES = {
    "int": r"[-+]?[0-9]{1,18}",
    "float": r"[-+]?([0-9]{1,18}\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})?",
    "bool": "true|True|TRUE|false|False|FALSE",
    "null": "|".join(_NULLS),
    "binary": r"(?:[A-Za-z0-9+/]{4}\n?)*+(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?\n?",
    "timestamp": r"[0-9]{4}-[0-9]{2}-[0-9]{2}([Tt ][0-9:.]+(Z|[-+][0-9:]+)?)?",
}


@dataclass(slots=True)
class Node:
    value: "str | list[Node] | dict[str, Node] | None"
    line: int
    event: Any = None  # the parser's event that starts it, with its anchor, tag and style
    end: int = 0  # the offset after its last character
    quoted: bool = False  # whether quotes or a tag make it text, even if it looks like a number
    size: int = 1  # how many values it holds
    keys: "dict[str, Node] | None" = None  # a mapping's own keys, without those that `<<` brings

    @property
    def start(self) -> int:
        return int(self.event.start_mark.index)

    @property
    def column(self) -> int:
        return int(self.event.start_mark.column)

    @property
    def is_flow(self) -> bool:
        """Whether it is a list or mapping in brackets."""
        return bool(getattr(self.event, "flow_style", False))

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {name: each.plain() for name, each in self.value.items()}
        return [each.plain() for each in self.value] if isinstance(self.value, list) else self.value


@dataclass
class Document:
    root: Node
    version: tuple[int, int] | None  # from a %YAML line
    # Scalars that we can read and the agent's YAML library can't: it ends an unquoted one in brackets at a `?`,
    # and does not know the escape `\/`.
    too_modern: list[Node] = field(default_factory=list)


def parse_yaml(text: str) -> Document:
    """The file's one document. It is built from events: PyYAML's own composer has no limit on depth or aliases."""
    # Joining files leaves these behind. YAML libraries disagree on whether one counts as indentation.
    if bom := re.search(r"(?:^|[\r\n])\ufeff", text):
        raise BadFile("a stray byte order mark starts this line: remove it", text.count("\n", 0, bom.end()) + 1)
    content = text.encode()
    try:
        return _Composer(text, yaml.CBaseLoader(content)).document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        # The parser may notice the fault only on the next line.
        for number, shown in reversed(list(enumerate(text.split("\n")[:line], 1))[-2:]):
            if hint := next((hint for pattern, hint in _HINTS.items() if re.match(pattern, shown)), None):
                raise BadFile(f"not valid YAML: {hint}", number) from None
        raise BadFile(f"not valid YAML: {error.problem}", line) from None
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise BadFile(f"not valid YAML text ({error.reason}): save it as UTF-8", line) from None


class _Composer:
    def __init__(self, text: str, parser: Any) -> None:
        self.text, self.next_event = text, parser.get_event
        self.anchors: dict[str, Node] = {}
        self.values = 0
        self.too_modern: list[Node] = []

    def document(self) -> Document:
        found, seen_empty = None, False
        while not isinstance(event := self.next_event(), yaml.StreamEndEvent):
            if not isinstance(event, yaml.DocumentStartEvent):
                continue
            if (node := self.node(self.next_event(), 0, False)).value is None:
                seen_empty = True
            elif found or seen_empty:
                advice = "put each template in a file of its own" if found else "remove the --- before this one"
                raise BadFile(f"a second YAML document: {advice}", node.line)
            else:
                found = Document(node, event.version, self.too_modern)
        if found is None:
            raise BadFile("the file is empty", 1)
        return found

    def node(self, event: Any, depth: int, in_flow: bool) -> Node:
        line, end, before = event.start_mark.line + 1, event.end_mark.index, self.values
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise BadFile(f"the alias *{str(event.anchor)[:80]} names no value that ends before it", line)
            return self.counted(replace(self.anchors[event.anchor], event=event, end=end), line)
        if event.tag and event.tag.startswith(_UNSAFE_TAG):
            raise BadFile(f"the YAML tag {event.tag[:80]} is not supported", line)
        if depth > MAX_DEPTH:
            raise BadFile(f"nested more than the limit of {MAX_DEPTH} levels deep", line)
        node = self.counted(Node(None, line, event, end), line)
        if isinstance(event, yaml.ScalarEvent):
            self.scalar(node, in_flow)
        else:
            items = []
            while not isinstance(inner := self.next_event(), yaml.CollectionEndEvent):
                items.append(self.node(inner, depth + 1, bool(event.flow_style)))
            node.end = inner.end_mark.index if event.flow_style and inner.end_mark else items[-1].end
            node.size = self.values - before
            if isinstance(event, yaml.SequenceStartEvent):
                node.value = items
            else:
                node.value = self.mapping(items)
                node.keys = {str(key.value): key for key in items[::2]}
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def scalar(self, node: Node, in_flow: bool) -> None:
        text, style, tag = node.event.value, node.event.style, node.event.tag
        kind = tag.removeprefix(_CORE_TAG) if tag and tag != "!" else None
        node.quoted = kind not in ("int", "float") if kind else bool(style)
        if kind in _TAGGED_VALUES and not re.fullmatch(_TAGGED_VALUES[kind], text):
            raise BadFile(f'"{text[:80]}" is not what its tag !!{kind} says: remove the tag', node.line)
        node.value = None if text in _NULLS and (kind == "null" or not (style or kind)) else text
        if (in_flow and not style and "?" in text) or (
            style == '"' and "\\/" in self.text[node.start : node.end].replace("\\\\", "")
        ):
            self.too_modern.append(node)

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
