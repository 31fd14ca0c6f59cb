"""Lengths and points of time as people type them. It imports no library, so the CLI can use it and still start fast."""

import re
from datetime import UTC, date, datetime, time, timedelta

UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
MAX_DURATION = timedelta(days=3660)

_DURATION = re.compile(r"([0-9]{1,8}[dhms]){1,5}")


def parse_duration(text: str) -> timedelta:
    """Reads 90s, 12h or 1d12h. The ValueError's text is for the user."""
    if not _DURATION.fullmatch(spelt := text.strip().lower()):
        raise ValueError("Must be a duration such as 90s, 12h or 30d.")
    seconds = sum(int(number) * UNITS[unit] for number, unit in re.findall(r"([0-9]+)(.)", spelt))
    if not 0 < seconds <= MAX_DURATION.total_seconds():
        raise ValueError("Must be at least a second, and at most ten years.")
    return timedelta(seconds=seconds)


def parse_moment(text: str, now: datetime) -> datetime:
    """Reads a duration from now, an ISO date, or an ISO time. A date means the end of that day. The zone is UTC."""
    text = text.strip()
    if _DURATION.fullmatch(text.lower()):
        return now + parse_duration(text)
    try:
        is_date = len(text) <= len("2030-01-31")
        moment = (
            datetime.combine(date.fromisoformat(text), time(23, 59, 59)) if is_date else datetime.fromisoformat(text)
        )
    except ValueError:
        raise ValueError("Must be a duration such as 90s, 12h or 30d, or a date such as 2030-01-31.") from None
    moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    if not now < moment <= now + MAX_DURATION:
        raise ValueError("Must be in the future, and within ten years.")
    return moment.astimezone(UTC)
