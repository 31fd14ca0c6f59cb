"""The examples in the manual, so that tests can run them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    """The fenced code blocks of one language in a page of docs/, such as "jobs.md", or in "README.md"."""
    path = ROOT / page if page == "README.md" else ROOT / "docs" / page
    found = re.findall(rf"^```{language}\n(.*?)^```$", path.read_text(), re.MULTILINE | re.DOTALL)
    assert found, f"{page} has no {language} example"
    return found
