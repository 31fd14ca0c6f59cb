"""Takes secrets out of text, in linear time. Redacting twice gives what redacting once does."""

from collections.abc import Iterable, Mapping
from typing import Any

import re2

from sirius_tasks.core.text import storable
from sirius_tasks.schemas.scanner import Finding

MARK = "[REDACTED]"

_URL_PASSWORD = re2.compile(r"(://[^\s/:@]*:)[^\s/]+@")
_SENSITIVE_KEY = re2.compile(r"(?i)passw|secret|token")


def redact(text: str) -> str:
    """The text without the secrets that we recognise, and fit for PostgreSQL."""
    return str(_URL_PASSWORD.sub(rf"\1{MARK}@", storable(text)))


def redact_structure(value: Any) -> Any:
    """A copy of a JSON value with every text redacted, and without the values under sensitive keys."""
    if isinstance(value, Mapping):
        return {
            redact(key): MARK if _SENSITIVE_KEY.search(storable(key)) else redact_structure(inner)
            for key, inner in value.items()
        }
    if isinstance(value, list | tuple):
        return [redact_structure(inner) for inner in value]
    return redact(value) if isinstance(value, str) else value


def redact_findings(findings: Iterable[Finding]) -> None:
    """Redacts every text of these findings in place. Give it a page at a time: clean text is passed over in bulk."""
    for finding in findings:
        for name in ("tool", "rule", "severity_source", "path", "message", "snippet", "help", "help_url"):
            if text := getattr(finding, name):
                setattr(finding, name, redact(text))
