"""Compiles a script with the Lua that Nmap 7.93 has, and does not run it."""

import re

from lupa import lua53

from sirius_tasks.catalog.errors import BadFile

# Nmap compiles a script as the body of a function, so a `#!` line is an error, and so is a last line that hides `end`.
_BEFORE, _AFTER = b"return function (_ENV) return function (...)", b" end end"
_MAX_MEMORY = 128 << 20
_ERROR = re.compile(r"(?:script:(\d+): )?(.*)", re.DOTALL)
# Lua reports these at the end of the enclosing function, and names the real line in the message.
_JUMP = re.compile(r"<(?:break|goto[^>]*)> at line (\d+)")


def check_compiles(source: bytes) -> None:
    if (wrapped := _compile_error(_BEFORE + source + _AFTER)) is None:
        return
    if source.startswith(b"#"):
        raise BadFile("not valid Lua for Nmap: remove the first line, which starts with #", 1)
    last_line = source.rstrip(b"\n").count(b"\n") + 1
    if _compile_error(_BEFORE + source + b"\n" + _AFTER) is None:
        raise BadFile("Nmap can't load a script that ends in a comment without a line break: add one", last_line)
    # Without the wrapper, Lua's message speaks only of the script's own blocks.
    error = _ERROR.match(_compile_error(source) or wrapped)
    assert error
    jump, cause = _JUMP.search(error[2]), error[2][:200]
    line = min(int(jump[1] if jump else error[1] or 1), last_line)
    if re.search(r"near '<\\[12]\d\d>'", cause):
        cause = "a character outside ASCII, such as a typographic quote, is outside any string or comment"
    raise BadFile(f"not valid Lua: {cause}", line)


def _compile_error(chunk: bytes) -> str | None:
    lua = lua53.LuaRuntime(encoding=None, max_memory=_MAX_MEMORY)
    result = lua.globals().load(chunk, b"=script", b"t")
    return str(result[1].decode(errors="replace")) if isinstance(result, tuple) else None
