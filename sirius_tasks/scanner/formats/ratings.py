"""Parses the severities, CWE and CVE ids, and links that reports state."""

import re
from collections.abc import Iterable

from sirius_tasks.schemas.scanner import MAX_REFERENCES, Severity

_WORDS: dict[str, Severity] = {
    **dict.fromkeys(("critical", "blocker"), "critical"),
    **dict.fromkeys(("high", "important", "error"), "high"),
    **dict.fromkeys(("medium", "moderate", "warning"), "medium"),
    **dict.fromkeys(("low", "note"), "low"),
    **dict.fromkeys(("info", "informational", "information", "none"), "info"),
}
_SCORE = re.compile(r"\s*(\d{1,3}(?:[.,]\d+)?)(?:\s|$)")
_CWE = re.compile(r"(?i)\bcwe(?:[-_:/ ]|\.mitre\.org/data/definitions/)0*(\d{1,5})\b")
_CVE = re.compile(r"(?i)\bCVE-\d{4}-\d{4,10}\b")


def from_word(value: object) -> Severity | None:
    return _WORDS.get(value.strip().lower()) if isinstance(value, str) else None


def score_of(value: object) -> float | None:
    """Parses a number, or a text that begins with one, such as "9.3 (HIGH)"."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value
    match = _SCORE.match(value) if isinstance(value, str) else None
    return float(match[1].replace(",", ".")) if match else None


def from_score(score: float) -> Severity:
    if score >= 7:
        return "critical" if score >= 9 else "high"
    if score > 0:
        return "medium" if score >= 4 else "low"
    return "info"


def cwes_in(texts: Iterable[str]) -> list[str]:
    return [f"CWE-{number}" for number in dict.fromkeys(_CWE.findall("\n".join(texts)))][:MAX_REFERENCES]


def cves_in(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(map(str.upper, _CVE.findall("\n".join(texts)))))[:MAX_REFERENCES]


def web_link(value: object) -> str | None:
    """The value if it is an HTTP or HTTPS URL. The console shows it as a link, so `javascript:` must not pass."""
    return value if isinstance(value, str) and value.lower().startswith(("https://", "http://")) else None
