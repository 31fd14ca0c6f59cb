"""Which programming language a file is written in."""

import posixpath
import re
from pathlib import Path

_SUFFIXES = {
    "c": "c h",
    "c#": "cs",
    "c++": "cc cpp cxx c++ hh hpp hxx",
    "clojure": "clj cljs cljc",
    "cobol": "cob cbl",
    "dart": "dart",
    "elixir": "ex exs",
    "erlang": "erl hrl",
    "f#": "fs fsx",
    "fortran": "f f77 f90 f95 f03",
    "go": "go",
    "groovy": "groovy",
    "haskell": "hs",
    "java": "java jsp",
    "javascript": "js jsx mjs cjs vue svelte",
    "julia": "jl",
    "jupyter": "ipynb",
    "kotlin": "kt kts",
    "lua": "lua nse",
    "nim": "nim",
    "objective-c": "m mm",
    "ocaml": "ml mli",
    "pascal": "pas",
    "perl": "pl pm",
    "php": "php phtml",
    "powershell": "ps1 psm1",
    "python": "py pyw pyi wsgi",
    "r": "r",
    "ruby": "rb rake erb",
    "rust": "rs",
    "scala": "scala",
    "shell": "sh bash zsh ksh",
    "solidity": "sol",
    "swift": "swift",
    "typescript": "ts tsx mts cts",
    "visual-basic": "vb vbs",
    "zig": "zig",
}
LANGUAGES = tuple(_SUFFIXES)

_BY_SUFFIX = {f".{suffix}": language for language, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_INTERPRETERS = {
    **dict.fromkeys((b"python", b"pypy", b"uv"), "python"),
    **dict.fromkeys((b"sh", b"bash", b"dash", b"zsh", b"ksh"), "shell"),
    b"node": "javascript",
    b"perl": "perl",
    b"ruby": "ruby",
    b"php": "php",
    b"lua": "lua",
}
_SHEBANG = re.compile(rb"(?:\xef\xbb\xbf)?#![^\n]*?\b(%s)[\d.]*(?:\s|$)" % b"|".join(_INTERPRETERS))
# Files with these suffixes are not scripts, even if they start with #!.
_TEMPLATES_AND_PROSE = (".in", ".j2", ".jinja", ".jinja2", ".mako", ".template", ".tmpl", ".tpl", ".md", ".rst", ".txt")


def language_of(name: str, file: Path) -> str | None:
    suffix = posixpath.splitext(name)[1].lower()
    if suffix in _BY_SUFFIX or suffix in _TEMPLATES_AND_PROSE:
        return _BY_SUFFIX.get(suffix)
    with open(file, "rb") as content:
        match = _SHEBANG.match(content.read(256))
    return _INTERPRETERS[match[1]] if match else None
