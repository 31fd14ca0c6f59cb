"""Checks that Nmap can load a script, and reads its author, categories and description. Nothing is executed."""

import re

from tree_sitter import Node

from sirius_tasks.catalog.nse.compiling import check_compiles
from sirius_tasks.catalog.nse.encoding import MAX_SCRIPT_BYTES
from sirius_tasks.catalog.nse.required_fields import check_required_fields
from sirius_tasks.catalog.nse.syntax_tree import assignments, long_string_value, operands, syntax_tree, unix_newlines
from sirius_tasks.schemas.storage import ScriptMeta

_ESCAPE = re.compile(rb"\\(?:z\s*|x([0-9a-fA-F]{2})|([0-9]{1,3})|u\{([0-9a-fA-F]+)\}|(.))", re.DOTALL)
_LETTERS = dict(zip(b"abfnrtv", b"\a\b\f\n\r\t\v", strict=True))

Value = bytes | list[bytes]


def parse_script(text: str) -> ScriptMeta:
    """Checks the script, and returns its metadata. Of a computed value, only the literal parts are kept."""
    source = unix_newlines(text.encode(errors="replace"))
    check_compiles(source)
    root = syntax_tree(source)
    check_required_fields(root, source)
    values: dict[bytes, Value] = {}
    exported: dict[bytes, Value] = {}
    for statement in root.named_children:
        for name, expression, is_local in assignments(statement):
            if expression is None or expression.type.startswith("function_de"):
                continue
            is_table = expression.type == "table_constructor"
            values[name] = _table(expression, values) if is_table else _text(expression, values)
            if not is_local:
                exported[name] = values[name]

    def texts(name: bytes) -> list[str]:
        value = exported.get(name, [])
        return [each.decode(errors="replace") for each in (value if isinstance(value, list) else [value]) if each]

    return ScriptMeta(
        author=", ".join(author.strip() for author in texts(b"author")),
        tags=texts(b"categories"),
        description="".join(texts(b"description")),
    )


def _table(node: Node, values: dict[bytes, Value]) -> list[bytes]:
    items: list[bytes] = []
    size = 0
    for field in operands(node):
        value = field.child_by_field_name("value")
        if value and size <= MAX_SCRIPT_BYTES and isinstance(item := _text(value, values), bytes):
            items.append(item)
            size += len(item)
    return items


def _text(expression: Node, values: dict[bytes, Value]) -> Value:
    if expression.type == "identifier":
        return values.get(expression.text or b"", b"")
    text = bytearray()
    pending = [expression]
    while pending:
        node = pending.pop()
        operator = node.child_by_field_name("operator")
        if node.type == "string":
            text += _string(node.text or b"")
        elif node.type == "parenthesized_expression" or (operator and operator.type == ".."):
            pending += reversed(operands(node))
        elif pattern := _format_pattern(node):
            pending.append(pattern)
        elif node.type == "identifier":
            value = values.get(node.text or b"")
            # Variables that double each other would grow without bound.
            if isinstance(value, bytes) and len(text) + len(value) <= 8192:
                text += value
    return bytes(text)


def _format_pattern(node: Node) -> Node | None:
    """The first operand of `string.format(x, ...)` or `x:format(...)`."""
    callee, arguments = node.child_by_field_name("name"), node.child_by_field_name("arguments")
    if not (callee and arguments):
        return None
    if method := callee.child_by_field_name("method"):
        return callee.child_by_field_name("table") if method.text == b"format" else None
    return next(iter(operands(arguments)), None) if callee.text == b"string.format" else None


def _string(literal: bytes) -> bytes:
    if literal.startswith(b"["):
        return long_string_value(literal)
    return _ESCAPE.sub(_unescape, literal[1:-1])


def _unescape(match: re.Match[bytes]) -> bytes:
    hexadecimal, decimal, code_point, letter = match.groups()
    if hexadecimal or decimal:
        return bytes([(int(hexadecimal, 16) if hexadecimal else int(decimal)) % 256])
    if code_point:
        return chr(min(int(code_point, 16), 0x10FFFF)).encode(errors="replace")
    return bytes([_LETTERS.get(letter[0], letter[0])]) if letter else b""
