"""Which language a file is written in, by its name or its content."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
import yaml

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

_KUBERNETES_KEYS = {"apiVersion", "kind"}
_AWS_RESOURCE = re.compile(rb"""\bType["']?\s*:\s*["']?(?:AWS|Alexa|Custom)::""")
_KEY_AT_LINE_START = re.compile(rb"""(?m)^["']?(apiVersion|kind|Resources)["']?[ \t]*:""")
# The template actions that mark a file as part of a Helm chart.
_HELM_ACTION = re.compile(rb"(?m)\{\{-?\s*(?:\.Values|\.Release|\.Chart|include |template )")
_DEEPEST_YAML = 100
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
    if _AWS_RESOURCE.search(content) and _has_top_level_keys(content, {"Resources"}):
        return "cloudformation"
    if _has_top_level_keys(content, _KUBERNETES_KEYS):
        return "helm" if _HELM_ACTION.search(content) else "kubernetes"
    return None


def _has_top_level_keys(content: bytes, keys: set[str]) -> bool:
    """Schemas and API descriptions have the same keys further down."""
    if not all(key.encode() in content for key in keys):
        return False
    with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return keys <= msgspec.json.decode(content, type=dict[str, msgspec.Raw]).keys()
    # The search also finds the keys of a template or a damaged file, which no parser reads.
    return keys <= {key.decode() for key in _KEY_AT_LINE_START.findall(content)} or keys <= set(
        _yaml_top_level(content)
    )


def _yaml_top_level(content: bytes) -> Iterator[str]:
    """The keys, and plain values, at the top of each document. For YAML that is indented or in braces."""
    depth = 0
    with suppress(yaml.YAMLError):
        for event in yaml.parse(content, yaml.CSafeLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > _DEEPEST_YAML:
                return
            if depth == 1 and isinstance(event, yaml.ScalarEvent):
                yield event.value
