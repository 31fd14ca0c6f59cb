"""The filters and functions that templates use."""

import hashlib
import json
import re
import textwrap
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from flask import g, request, url_for
from markupsafe import Markup

from sirius_tasks.core.text import printable
from sirius_tasks.web.console.parameters import PAGING

STATIC = Path(__file__).with_name("static")
_WEB_ADDRESS = re.compile(r"https?://[!-~]+", re.IGNORECASE)
_COMMAND = re.compile(r"`([^`\n]+)`|(?<=: )(sirius-tasks [^`\n]*[^.`\n])$", re.MULTILINE)
_COPYABLE = Markup(
    '<code class="command">{}</code>'
    '<button type="button" class="copy" data-copy aria-label="Copy" title="Copy"></button>'
)
_UNITS = ((86400, "d"), (3600, "h"), (60, "min"), (1, "s"))


def shown(value: Any) -> Any:
    """Applied to everything that a template prints, so that no report can reorder a line with a bidi control."""
    if value is None:
        return ""
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(value.replace("\r\n", "\n"))
    return value


def number(value: int) -> str:
    return f"{value:,}"


def words(name: str) -> str:
    return name.replace("_", " ")


def duration(length: timedelta | float) -> str:
    seconds = abs(length.total_seconds() if isinstance(length, timedelta) else length)
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    # The largest unit, rounded to the nearest: what is due in three days less a second is due "in 3 d".
    size, unit = next(each for each in _UNITS if seconds >= each[0] * 0.99)
    return f"{round(seconds / size)} {unit}"


def period(seconds: float) -> str:
    """A length that someone has set, so it is not rounded."""
    size, unit = next((each for each in _UNITS if seconds % each[0] == 0), _UNITS[-1])
    return f"{seconds / size:.10g} {unit}"


def when(moment: datetime | None) -> Markup:
    if moment is None:
        return Markup()
    age = (datetime.now(UTC) - moment).total_seconds()
    text = "just now" if abs(age) < 2 else f"{duration(age)} ago" if age > 0 else f"in {duration(age)}"
    return Markup('<time datetime="{}" title="{}">{}</time>').format(moment.isoformat(), exactly(moment), text)


def day(moment: datetime) -> Markup:
    text = f"{moment.astimezone(UTC):%Y-%m-%d}"
    return Markup('<time datetime="{}" title="{}">{}</time>').format(moment.isoformat(), exactly(moment), text)


def exactly(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def now() -> str:
    return exactly(datetime.now(UTC))


def stamp(text: str) -> Markup | str:
    """A time as the catalog's records hold it. Other services write them too, so it may be any text."""
    try:
        return when(datetime.fromisoformat(text).astimezone(UTC))
    except (ValueError, OverflowError):
        return text


def short(id: object) -> str:
    # Ids start with a timestamp, so their last characters tell them apart.
    return str(id)[-8:]


def code(snippet: str) -> str:
    return textwrap.dedent(snippet).strip("\n")


def commands(text: str) -> Markup:
    """Shows the commands in a message as code, each with a button that copies it."""
    pieces = _COMMAND.split(printable(text))
    plain, found = pieces[::3], [quoted or last for quoted, last in zip(pieces[1::3], pieces[2::3], strict=True)]
    return (
        Markup().join(before + _COPYABLE.format(each) for before, each in zip(plain, found, strict=False)) + plain[-1]
    )


def plainly(messages: list[str]) -> str:
    """For a line that is cut, or a tooltip, where `commands` has no room."""
    return " ".join(messages).replace("`", "")


def pretty(document: Any) -> str:
    return json.dumps(document, indent=2, ensure_ascii=False, default=str)


def is_web_address(text: object) -> bool:
    """Only these become links: `javascript:` and the like stay text."""
    return isinstance(text, str) and _WEB_ADDRESS.fullmatch(text) is not None


def here(base: str | None = None, /, **changes: Any) -> str:
    """The address of this page, or of `base`, with this page's parameters and these changes, from the first page on."""
    arguments = {**request.args.to_dict(flat=False), **dict.fromkeys(PAGING), **changes}
    query = urlencode({name: value for name, value in arguments.items() if value not in (None, "", [""])}, doseq=True)
    return f"{base or url_for(str(request.endpoint), **request.view_args or {})}{'?' if query else ''}{query}"


def same_page(base: str | None = None, /, **changes: Any) -> str:
    """Like `here`, but it keeps the position in the list."""
    return here(base, **{name: request.args.get(name) for name in PAGING} | changes)


def may(scope: str, scan: Any = None) -> bool:
    """Whether the caller has the scope for this scan, or else for all projects."""
    where = {"project": scan.project, "ref": scan.ref} if scan else {"project": None}
    return "caller" in g and bool(g.caller.has(scope, **where))


def asset(name: str) -> str:
    return url_for("console.access.static", name=name, v=_fingerprint(name))


@cache
def _fingerprint(name: str) -> str:
    return hashlib.sha256((STATIC / name).read_bytes()).hexdigest()[:10]


FILTERS = (number, words, duration, period, when, day, exactly, stamp, short, code, commands, plainly, pretty)
