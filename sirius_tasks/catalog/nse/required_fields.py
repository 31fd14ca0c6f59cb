"""Checks the global variables that Nmap's `nse_main.lua` demands of a script.

The script is not run, so only what is certain is rejected: a field that nothing sets, or a literal of the wrong type.
"""

import re
from itertools import pairwise

from tree_sitter import Node, Query, QueryCursor

from sirius_tasks.catalog.errors import BadFile
from sirius_tasks.catalog.nse.syntax_tree import LUA, assignments, operands

_RULES = ("prerule", "hostrule", "portrule", "postrule")
_LISTS = ("categories", "dependencies")
_FIELDS = ("action", *_RULES, *_LISTS)

_LITERALS = {
    "function_declaration": "function",
    "function_definition": "function",
    "table_constructor": "table",
    "string": "string",
    "number": "number",
    "true": "boolean",
    "false": "boolean",
    "nil": "nil",
}
_BLOCKS = ("do_statement", "if_statement", "for_statement", "while_statement", "repeat_statement", "goto_statement")
_NAMES = Query(LUA, "(identifier) @name")
_ASSIGNED = Query(
    LUA, "(assignment_statement (variable_list (identifier) @name)) (function_declaration name: (identifier) @name)"
)
_INDIRECT = re.compile(rb"_ENV|getupvalue|getlocal")  # the ways to set a global without naming it
_MAX_RESOLVED = 50


def check_required_fields(root: Node, source: bytes) -> None:
    if root.has_error or root.end_byte < len(source.rstrip()):
        return  # valid Lua that the grammar did not follow
    if _INDIRECT.search(source) and any(_INDIRECT.fullmatch(each.text or b"") for each in _find(_NAMES, root)):
        return
    values, unknown, local = _top_level_values(root)
    unknown |= _set_in_blocks(root)
    last_line = source.rstrip(b"\n").count(b"\n") + 1

    def missing(names: tuple[str, ...], what: str) -> BadFile:
        if name := next((each for each in names if each in local), None):
            return BadFile(f'{name} is local, so Nmap does not find it: remove "local"', local[name])
        line = next((_line(values[each]) for each in names if each in values), last_line)
        return BadFile(f"Nmap needs {what}, and the script sets none", line)

    def is_set(name: str) -> bool:
        return name in unknown or (name in values and values[name].type != "nil")

    for name, value in values.items():
        wanted, found = "table" if name in _LISTS else "function", _LITERALS.get(value.type)
        if name in unknown or found is None or (found == "nil" and name not in _LISTS):
            continue
        if found != wanted:
            example = ', such as {"safe"}' if name == "categories" else ""
            raise BadFile(f"{name} is a {found} value, and Nmap needs a {wanted}{example}", _line(value))
        if name in _LISTS:
            _check_items(name, value, root)
    if not is_set("action"):
        raise missing(("action",), "an action function")
    if not any(map(is_set, _RULES)):
        raise missing(_RULES, "a prerule, hostrule, portrule or postrule function")


def _top_level_values(root: Node) -> tuple[dict[str, Node], set[str], dict[str, int]]:
    """Each field's last top-level value, the fields whose value is uncertain, and the lines of locals so named."""
    values: dict[str, Node] = {}
    unknown: set[str] = set()
    local: dict[str, int] = {}
    may_be_skipped = False
    for statement in root.named_children:
        if statement.type in _BLOCKS and re.search(rb"\b(return|goto)\b", statement.text or b""):
            may_be_skipped = True
        for raw, value, is_local in assignments(statement):
            if (name := raw.decode(errors="replace")) not in _FIELDS or name in local:
                continue
            if is_local:
                local[name] = _line(statement)
            elif value is None or (may_be_skipped and (name != "action" or name in values)):
                unknown.add(name)
            else:
                values[name] = _unwrapped(value)
    return values, unknown, local


def _set_in_blocks(root: Node) -> set[str]:
    """The fields that a branch, loop or function sets, which may or may not run while the script loads."""
    wanted = {name.encode() for name in _FIELDS}
    targets = [each for each in _find(_ASSIGNED, root) if each.text in wanted]
    return {
        (each.text or b"").decode()
        for each in targets
        if len(targets) > _MAX_RESOLVED or _is_global_in_block(each, root)
    }


def _is_global_in_block(name: Node, root: Node) -> bool:
    path = [root]
    while inner := path[-1].child_with_descendant(name) if path[-1] != name else None:
        path.append(inner)
    if not any(node.type == "block" for node in path):
        return False
    for node, inner in pairwise(path):
        parameters = node.child_by_field_name("parameters")
        if parameters and any(each.text == name.text for each in parameters.named_children):
            return False
        if node.type in ("chunk", "block"):
            before = [each for each in node.named_children if each.start_byte < inner.start_byte]
            if not any(each.type == "block" for each in path[path.index(inner) :]):
                before.append(inner)  # the statement that sets the name may itself declare it
            if any(
                declared == name.text and is_local for each in before for declared, _, is_local in assignments(each)
            ):
                return False
    return True


def _check_items(name: str, table: Node, root: Node) -> None:
    """Refuses a list with an item that is no string. Nmap reads the list only up to its first nil."""
    fields = operands(table)
    if any(each.child_by_field_name("name") for each in fields):
        return
    items = (_unwrapped(operands(each)[0]) for each in fields)
    item = next((each for each in items if each.type != "string"), None)
    if item is None or item.type == "nil":
        return
    names = _find(_NAMES, root)
    if sum(each.text == name.encode() for each in names) > 1:
        return  # the script may change the list
    text = item.text or b""
    only_in_tables = all(each.parent and each.parent.type == "field" for each in names if each.text == text)
    is_undefined = item.type == "identifier" and only_in_tables and not text.isupper()
    if item.type in _LITERALS or is_undefined:
        raise BadFile(f"{name} holds {text[:40].decode(errors='replace')}, and Nmap needs quoted strings", _line(item))


def _find(query: Query, root: Node) -> list[Node]:
    return QueryCursor(query).captures(root).get("name", [])


def _unwrapped(node: Node) -> Node:
    while node.type == "parenthesized_expression":
        node = operands(node)[0]
    return node


def _line(node: Node) -> int:
    return node.start_point[0] + 1
