"""Which language a file is written in, by its name or its content."""

import posixpath
import re
from pathlib import Path

import msgspec

from sirius_tasks.schemas.languages import CODE, GLUE

# Infrastructure code in these formats is known only by its content.
DATA_SUFFIXES = (".yaml", ".yml", ".json", ".template")

_BY_SUFFIX = {f".{suffix}": language for language, suffixes in (CODE | GLUE).items() for suffix in suffixes.split()}
_BY_NAME = {
    "terraform": re.compile(r".*\.(?:tf|tofu)\.json"),
    "gradle": re.compile(r".*\.gradle\.kts"),
    "makefile": re.compile(r"(?:gnu)?makefile(?:\.am)?|cmakelists\.txt"),
}
_DOCKERFILE = re.compile(r"(?:docker|container)file(?:[._-](?!.*(?:ignore|\.json|\.ya?ml)$)(?!json$|ya?ml$).*)?")
_INTERPRETERS = {
    **dict.fromkeys((b"python", b"pypy", b"uv"), "python"),
    **dict.fromkeys((b"sh", b"bash", b"dash", b"zsh", b"ksh"), "shell"),
    b"node": "javascript",
    b"perl": "perl",
    b"ruby": "ruby",
    b"php": "php",
    b"lua": "lua",
    b"pwsh": "powershell",
}
_SHEBANG = re.compile(rb"(?:\xef\xbb\xbf)?#![^\n]*?\b(%s)[\d.]*(?:\s|$)" % b"|".join(_INTERPRETERS))
# Files with these suffixes are not scripts, even if they start with #!.
_TEMPLATES_AND_PROSE = (".in", ".j2", ".jinja", ".jinja2", ".mako", ".template", ".tmpl", ".tpl", ".md", ".rst", ".txt")

# Top-level keys: at the start of a line in YAML, and anywhere in JSON.
_YAML_KUBERNETES = [re.compile(rb"""(?m)^["']?%s["']?[ \t]*:""" % key) for key in (b"apiVersion", b"kind")]
_JSON_KUBERNETES = [re.compile(rb'"%s"\s*:\s*%s' % each) for each in ((b"apiVersion", b'"'), (b"kind", b'"'))]
_CLOUDFORMATION = [
    re.compile(rb'(?m)^Resources[ \t]*:|"Resources"\s*:'),
    re.compile(rb"""\bType["']?\s*:\s*["']?(?:AWS|Alexa|Custom)::"""),
]
# The template actions that mark a file as part of a Helm chart.
_HELM_ACTION = re.compile(rb"(?m)\{\{-?\s*(?:\.Values|\.Release|\.Chart|include |template )")
_MINIFIED_NAME = re.compile(r"(?i)[.-]min\.[cm]?js$")
_MINIFIED_LINE_BYTES = 1000


def language_of(name: str, file: Path) -> str | None:
    if language := language_by_name(name):
        return language
    suffix = posixpath.splitext(name)[1].lower()
    if suffix in DATA_SUFFIXES and (language := _infrastructure(file.read_bytes())):
        return language
    if suffix in _TEMPLATES_AND_PROSE:
        return None
    with open(file, "rb") as content:
        match = _SHEBANG.match(content.read(256))
    return _INTERPRETERS[match[1]] if match else None


def language_by_name(name: str) -> str | None:
    base = posixpath.basename(name).lower()
    for language, pattern in _BY_NAME.items():
        if pattern.fullmatch(base):
            return language
    suffix = posixpath.splitext(base)[1]
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    return "dockerfile" if suffix not in _TEMPLATES_AND_PROSE and _DOCKERFILE.fullmatch(base) else None


def is_minified(name: str, file: Path) -> bool:
    """For JavaScript: whether its name says so, or its lines are far longer than anyone writes them."""
    if _MINIFIED_NAME.search(name):
        return True
    content = file.read_bytes()
    return len(content) > _MINIFIED_LINE_BYTES * max(4, content.count(b"\n"), content.count(b"\r"))


def _infrastructure(content: bytes) -> str | None:
    if all(pattern.search(content) for pattern in _CLOUDFORMATION):
        return "cloudformation"
    if all(pattern.search(content) for pattern in _YAML_KUBERNETES):
        return "helm" if _HELM_ACTION.search(content) else "kubernetes"
    if all(pattern.search(content) for pattern in _JSON_KUBERNETES) and _is_kubernetes_json(content):
        return "kubernetes"
    return None


def _is_kubernetes_json(content: bytes) -> bool:
    """Schemas and API descriptions have the same keys, but not at the top."""
    try:
        return {"apiVersion", "kind"} <= msgspec.json.decode(content, type=dict[str, msgspec.Raw]).keys()
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return False
