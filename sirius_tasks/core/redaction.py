"""Takes secrets out of text, in linear time."""

import re2

from sirius_tasks.core.text import storable

_URL_PASSWORD = re2.compile(r"(://[^\s/:@]*:)[^\s/]+@")


def redact(text: str) -> str:
    """The text without the secrets that we recognise, and fit for PostgreSQL."""
    return str(_URL_PASSWORD.sub(r"\1[REDACTED]@", storable(text)))
