"""Finds and writes a catalog's files in a folder. The CLI and the workers both choose a source's files here."""

import os
import secrets
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from sirius_tasks.core.errors import Refused
from sirius_tasks.schemas.storage import SCRIPT_ID

REPOSITORY_MANIFEST = "repository-manifest.json"
SCRIPT_MANIFEST = "manifest.json"

_SUFFIXES = {"templates": (".yaml", ".yml"), "nse": (".nse",)}
_MANIFESTS = {"templates": REPOSITORY_MANIFEST, "nse": SCRIPT_MANIFEST}


@dataclass(frozen=True)
class FoundFiles:
    files: dict[str, Path]
    links: list[str]  # symbolic links that are broken, or lead out of the source


def entry_names(catalog: str, names: Collection[str]) -> list[str]:
    """The names that are templates or scripts. A repository's other YAML files are not templates."""
    chosen = sorted(
        name
        for name in names
        if name.lower().endswith(_SUFFIXES[catalog]) and not any(part[0] == "." for part in name.split("/") if part)
    )
    inside = [name for name in chosen if name.startswith("templates/")] if catalog == "templates" else []
    return inside or chosen


def find_files(catalog: str, source: Path) -> FoundFiles:
    if source.is_file():
        return FoundFiles({source.name: source}, [])
    if not source.is_dir():
        raise Refused(f"{source}: no such file or folder.")
    root = source.resolve()
    paths = _walk(root)
    wanted = [*entry_names(catalog, paths), *paths.keys() & {_MANIFESTS[catalog]}]
    plain = {paths[name] for name in wanted if not paths[name].is_symlink()}
    found = FoundFiles({}, [])
    for name in wanted:
        target = paths[name] if paths[name] in plain else Path(os.path.realpath(paths[name]))
        if not (target.is_file() and target.is_relative_to(root)) or ".git" in target.relative_to(root).parts:
            found.links.append(name)
        elif paths[name] in plain or target not in plain or catalog == "nse":  # a template's id is in its content
            found.files[name] = target
    return found


def name_uploads(paths: Iterable[Path]) -> dict[str, Path]:
    """Names an upload's files by their paths below their common folder. A folder stands for its templates."""
    files: list[Path] = []
    for path in (Path(os.path.abspath(each)) for each in paths):
        found = find_files("templates", path).files
        files += [path / name for name in found if name != REPOSITORY_MANIFEST] if path.is_dir() else [path]
    common = os.path.commonpath([file.parent for file in files] or [Path("/")])
    return {file.relative_to(common).as_posix(): file for file in files}


def inside_source(path: str) -> str | None:
    """A manifest's path as a file's name in the source, or None where it leads out."""
    parsed = PurePosixPath(path.replace("\\", "/"))
    return None if parsed.is_absolute() or ".." in parsed.parts else str(parsed)


def replace_file(path: Path, content: bytes, mode: int | None = None) -> bool:
    """Writes the file atomically, and never through a link. Returns False if it had this content already."""
    if path.is_file() and not path.is_symlink() and path.read_bytes() == content:
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        partial.write_bytes(content)
        if mode:
            partial.chmod(mode)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    return True


def _walk(root: Path) -> dict[str, Path]:
    def refuse(error: OSError) -> None:
        raise Refused(f"{error.filename}: {error.strerror}.")

    paths = {}
    for parent, folders, names in os.walk(root, onerror=refuse):
        folders[:] = [folder for folder in folders if not folder.startswith(".")]
        prefix = "" if parent == str(root) else Path(parent).relative_to(root).as_posix() + "/"
        paths.update({prefix + name: Path(parent, name) for name in names})
    return paths


def script_file(text: str) -> bytes:
    """A stored script as a file. Nmap can't load one that starts with a BOM."""
    return text.removeprefix("\ufeff").encode(errors="replace")


def write_scripts(folder: Path, scripts: Mapping[str, str]) -> tuple[int, list[str]]:
    """Writes `<id>.nse` files. Returns how many changed, and the names of the folder's other scripts."""
    folder.mkdir(parents=True, exist_ok=True)
    files = {f"{SCRIPT_ID(script_id)}.nse": script_file(text) for script_id, text in scripts.items()}
    written = sum(replace_file(folder / name, content) for name, content in files.items())
    return written, sorted(path.name for path in folder.glob("*.nse") if path.name not in files)
