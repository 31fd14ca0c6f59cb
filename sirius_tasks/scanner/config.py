"""The operator's configuration of the scanner: an optional TOML file."""

import os
import re
import tempfile
import tomllib
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from sirius_tasks.core.data_files import default_cache
from sirius_tasks.core.settings import BadSetting
from sirius_tasks.schemas.languages import LANGUAGES

_Positive = Annotated[int, Meta(ge=1, le=10**8)]


class ToolConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    command: list[str] = []
    languages: list[str] = []
    files: list[str] = []
    hide: list[str] = []
    exit_codes: list[int] = msgspec.field(default_factory=lambda: [0])
    secrets: bool = False
    inline_mark: str | None = None
    environment: dict[str, str] = {}
    enabled: bool = True


def _default_spool() -> str:
    return "/dev/shm" if os.access("/dev/shm", os.W_OK) else tempfile.gettempdir()


class Config(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    spool: str = msgspec.field(default_factory=_default_spool)
    spool_mib: _Positive = 4096
    expiry_seconds: _Positive = 3600
    scans: _Positive = 16
    timeout_seconds: _Positive = 900
    memory_mib: Annotated[int, Meta(ge=128, le=10**8)] = 4096
    cache: str = msgspec.field(default_factory=default_cache)
    tools_folder: str | None = None  # from SIRIUS_TASKS_TOOLS_DIR, where `tools install` also finds it
    tools: dict[Annotated[str, Meta(pattern=r"^\w[\w.-]{0,63}$")], ToolConfig] = {}


def read_config(file: Path | None) -> Config:
    if file is None:
        return Config()
    try:
        config = msgspec.convert(tomllib.loads(file.read_text(encoding="utf-8-sig")), Config)
        if config.tools_folder is not None:
            raise ValueError("tools_folder is set by SIRIUS_TASKS_TOOLS_DIR")
        for name, tool in config.tools.items():
            _check_tool(name, tool)
    except OSError as error:
        raise BadSetting(f"{file}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise BadSetting(f"{file}: this is not UTF-8. Save it as UTF-8.") from None
    except (ValueError, msgspec.ValidationError) as error:
        raise BadSetting(f"{file}: {error}.") from None
    spool, cache = (os.path.join(file.parent, os.path.expanduser(path)) for path in (config.spool, config.cache))
    return msgspec.structs.replace(config, spool=spool, cache=cache)


def _check_tool(name: str, tool: ToolConfig) -> None:
    if tool.enabled and not tool.command:
        raise ValueError(f"tools.{name} needs a command")
    for language in tool.languages:
        if language not in LANGUAGES:
            raise ValueError(f'tools.{name}: language "{language}" is not one of {", ".join(LANGUAGES)}')
    runs_kingfisher = any(os.path.basename(part) == "kingfisher" for part in tool.command)
    if runs_kingfisher and not {"--no-validate", "--no-update-check"} <= set(tool.command):
        raise ValueError(f"tools.{name} needs --no-validate and --no-update-check, or it sends secrets to the network")
    try:
        re.compile(tool.inline_mark or "")
    except re.error as error:
        raise ValueError(f"tools.{name}: inline_mark is no regular expression: {error}") from None
