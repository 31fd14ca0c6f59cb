"""Reading an NSE script's author, categories and description from its syntax tree. Nothing is executed."""

import math
import re
import time
from collections.abc import Iterator

import tree_sitter_lua
from tree_sitter import Language, Node, Parser

from sirius_tasks.catalog.errors import BadFile
from sirius_tasks.schemas.storage import ScriptMeta

MAX_SCRIPT_BYTES = 1 << 20

_PARSE_SECONDS = 2
_LUA = Language(tree_sitter_lua.language())
_NEWLINE = re.compile(rb"\r\n|\n\r|\r")
_ESCAPE = re.compile(rb"\\(?:z\s*|x([0-9a-fA-F]{2})|([0-9]{1,3})|u\{([0-9a-fA-F]+)\}|(.))", re.DOTALL)
_TOKEN = re.compile(
    rb"""\A\#[^\n]* | (?:--)?\[(=*)\[ .*? (?:\]\1\]|\Z) | --[^\n]*
    | (?P<quoted> "(?:\\z\s*|\\.|[^"\\\n])*+" | '(?:\\z\s*|\\.|[^'\\\n])*+' )
    | (?P<wrong> != | ["'] )""",
    re.DOTALL | re.VERBOSE,
)
_LETTERS = dict(zip(b"abfnrtv", b"\a\b\f\n\r\t\v", strict=True))

Value = bytes | list[bytes]


def script_text(content: bytes) -> str:
    if len(content) > MAX_SCRIPT_BYTES:
        raise BadFile("larger than the limit of 1 MB")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise BadFile("not UTF-8 text: save it as UTF-8", content.count(b"\n", 0, error.start) + 1) from None
    if not text.strip():
        raise BadFile("the file is empty", 1)
    return text


def parse_script(text: str) -> ScriptMeta:
    """Reads the script's metadata. Of a computed value, only the literal parts are kept."""
    root = _syntax_tree(_NEWLINE.sub(b"\n", text.encode()))
    values: dict[bytes, Value] = {}
    exported: dict[bytes, Value] = {}
    for name, expression, is_local in _top_level_assignments(root):
        values[name] = (
            _table(expression, values) if expression.type == "table_constructor" else _text(expression, values)
        )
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


def _syntax_tree(source: bytes) -> Node:
    text = _adapt_to_grammar(source)
    # Recovering from syntax errors can take quadratic time, so the parser is fed in pieces, against a clock.
    deadline = time.thread_time() + _PARSE_SECONDS

    def read(offset: int, _point: object) -> bytes:
        return text[offset : offset + 1024] if time.thread_time() < deadline else b""

    root = Parser(_LUA).parse(read).root_node
    if root.has_error or time.thread_time() >= deadline:
        # Nmap refuses to start when one of the selected scripts does not load.
        raise BadFile("not valid Lua", _first_error(root).start_point.row + 1)
    text, deadline = source, math.inf  # nodes read their text through the same function
    return root


def _adapt_to_grammar(source: bytes) -> bytes:
    """Rejects `!=` and open quotes, which the grammar allows, and masks NUL and quoted `--`, which it misreads."""

    def rewrite(token: re.Match[bytes]) -> bytes:
        if token["wrong"]:
            raise BadFile("not valid Lua", source.count(b"\n", 0, token.start()) + 1)
        return token[0].replace(b"--", b"  ") if token["quoted"] else token[0]

    return _TOKEN.sub(rewrite, source).replace(b"\0", b"?")


def _first_error(node: Node) -> Node:
    while inner := next((child for child in node.children if child.has_error), None):
        node = inner
    return node


def _operands(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type not in ("comment", "attribute")]


def _top_level_assignments(root: Node) -> Iterator[tuple[bytes, Node, bool]]:
    for statement in root.named_children:
        is_local = statement.type == "variable_declaration"
        assignment = _operands(statement)[0] if is_local else statement
        if assignment.type == "assignment_statement":
            names, expressions = map(_operands, _operands(assignment))
            for name, expression in zip(names, expressions, strict=False):
                yield name.text or b"", expression, is_local


def _table(node: Node, values: dict[bytes, Value]) -> list[bytes]:
    items: list[bytes] = []
    size = 0
    for field in _operands(node):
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
            pending += reversed(_operands(node))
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
    return next(iter(_operands(arguments)), None) if callee.text == b"string.format" else None


def _string(literal: bytes) -> bytes:
    if literal.startswith(b"["):
        bracket = literal.index(b"[", 1) + 1
        return literal[bracket:-bracket].removeprefix(b"\n")
    return _ESCAPE.sub(_unescape, literal[1:-1])


def _unescape(match: re.Match[bytes]) -> bytes:
    hexadecimal, decimal, code_point, letter = match.groups()
    if hexadecimal or decimal:
        return bytes([(int(hexadecimal, 16) if hexadecimal else int(decimal)) % 256])
    if code_point:
        return chr(min(int(code_point, 16), 0x10FFFF)).encode(errors="replace")
    return bytes([_LETTERS.get(letter[0], letter[0])]) if letter else b""
