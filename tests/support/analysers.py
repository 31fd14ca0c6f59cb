"""The real analysers, installed once into a cache that all checkouts share. `scripts/bootstrap --tests` runs this."""

from pathlib import Path

from sirius_tasks.analysers.environments import ANALYSERS, install
from sirius_tasks.core.data_files import default_cache

TOOLS = Path(default_cache(), "test-tools")


def installed_tools():
    for analyser in ANALYSERS.values():
        install(analyser, TOOLS)
    return TOOLS


if __name__ == "__main__":
    installed_tools()
