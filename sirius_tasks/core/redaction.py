"""Replaces secrets in text with [REDACTED], in linear time. It recognises them by shape and by context.

Two rules hold for every pattern:
- It never matches a NUL, because `redact_all` joins many texts with NULs and searches them at once.
- Its closing delimiter (a quote, an END line) is optional. A match then never fails after reading far ahead, which
  would make the search quadratic, and a truncated secret is still caught.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache
from string import ascii_letters, digits
from typing import TYPE_CHECKING, Any

import re2

from sirius_tasks.core.text import storable

if TYPE_CHECKING:
    from sirius_tasks.schemas.scanner import Finding

MARK = "[REDACTED]"
_MARK = MARK.encode()
_MAX_ROUNDS = 4
_BATCH_CHARACTERS = 1 << 20
CUT_MARK = " [truncated]"
MAX_TEXT = 64 << 10  # twice what a finding may hold
_LONGEST_KEY = 256
_KEY_CHARACTERS = ascii_letters + digits + "_+/=-"

_TOKEN_SHAPES = (
    r"gh[pousr]_[A-Za-z0-9]{20,}",
    r"github_pat_\w{20,}",
    r"gl(?:pat|ptt|rt|dt|cbt|soat)-[\w.-]{16,}",
    r"(?:AKIA|\bASIA|\bABIA|\bACCA)[A-Z0-9]{16,}",
    r"xox[abeoprs]-[A-Za-z0-9-]{10,}",
    r"xapp-\d-[A-Za-z0-9-]{10,}",
    r"[sr]k_(?:live|test)_[A-Za-z0-9]{10,}",
    r"whsec_[A-Za-z0-9+/=]{20,}",
    r"\bsk-(?:ant|proj|svcacct|admin)-[\w-]{20,}",
    r"\bsk-[A-Za-z0-9]{32,}",
    r"AIza[\w-]{30,}",
    r"GOCSPX-[\w-]{20,}",
    r"\bya29\.[\w.-]{20,}",
    r"\bSG\.[\w-]{20,}(?:\.[\w-]*)?",
    r"\b(?:npm|hf|gsk)_[A-Za-z0-9]{30,}",
    r"pypi-Ag[\w-]{30,}",
    r"dckr_pat_[\w-]{20,}",
    r"\bdo[opr]_v1_[a-f0-9]{32,}",
    r"\bshp(?:at|ca|pa|ss)_[a-fA-F0-9]{32,}",
    r"\bhv[sb]\.[\w-]{24,}",
    r"sirius_[0-9a-f]{64}",
    r"AGE-SECRET-KEY-1[A-Z0-9]{20,}",
    r"\beyJ[\w-]{8,}\.ey[\w-]{8,}(?:\.[\w-]*)?",
)
_SENSITIVE = (
    r"(?i:pass(?:word|wd|phrase)|pwd|(?:\b|_)p(?:ass|w)|(?-i:[a-z]Pass)|secret|token|credential|api key"
    r"|(?:api|access|account|private|auth|signing|encryption|license|master)[_-]?key)"
    r"(?:[sS]|\d+|[_-][\w-]{1,40}|(?i:key|value|hash|string))?"
)
_QUOTED = (
    r'(?i:[bruf@]{0,2})(?:"""((?:[^"\0]|""?[^"\0])*)|' + r"'''((?:[^'\0]|''?[^'\0])*)"
    r'|"((?:[^"\\\n\0]|\\[^\0])*)|' + r"'((?:[^'\\\n\0]|\\[^\0])*)|`([^`\n\0]*)"
    r'|\\"([^"\\\n\0]*))'
)
_BARE = r"""[^\s"'`\0]"""
_ENDS = r"(?:[.,;:)\]}]*(?:[\s\"'`\0]|$))"
_SECRET_NAME = r"(?i:[a-z_]{0,40}(?:password|passwd|pwd|secret|token|key))"
# A name in code that stands for the secret: settings.API_KEY, DB_PASSWORD, or an argument such as db_password.
_NAME = (
    r"(?:(?:self|this|cls|settings|config|conf|cfg|options|args|request|env|os|process|secrets|var)(?:\.[A-Za-z_]{1,40}){1,5}"
    rf"|(?:[A-Za-z_]{{1,40}}\.){{1,5}}{_SECRET_NAME}|[A-Z][A-Z_]{{0,40}}_(?:PASSWORD|PASS|PWD|SECRET|TOKEN|KEY)){_ENDS}"
    rf"|(?:(?:[a-z]{{1,20}}_){{0,3}}(?:password|passwd|pwd?|secret|token|key))[,)]"
)
# Words that people write about a secret, or in its place.
_STANDS_IN = (
    r"(?:(?i:placeholder|dummy|fake|example|sample|redacted|rotated|revoked|expired|removed|unused|required|empty)"
    rf"|<[A-Za-z _-]{{1,40}}>){_ENDS}"
)
# Code that refers to a secret and does not contain it, such as os.environ[...] or ${VAR}.
_REFERENCE = (
    r"""(?:[A-Za-z_.]{1,80}[(\[](?:["')\s\0]|$|[A-Za-z_.]{1,40}[,()\]])|\$[{(]|\$[A-Z_]+\b|[{(]"""
    r"|(?i:none|null|nil|true|false|str|string)(?:[\s,;)}\0]|$)"
    rf"|{_NAME}|{_STANDS_IN})"
)
# The start of a sentence, as in "token: Missing data" or "--password is required".
_PROSE = (
    r"(?:[A-Z][a-z]{1,15},? [a-z]|(?:an?|the|this|that|it|is|are|was|or|and|to|for|with|must|may|can|cannot|could|not?"
    r"|has|have|should|does|needs|expected|invalid|missing|unknown|use|set|give|only|too|option) "
    r"|[a-z-]{2,20}(?:[,;] (?:see|the|an?|it|not|but|so|only|which|never|as)| (?:value|only|that|which|used|see))\b)"
)
_KEY = _SENSITIVE + r"""\\?["']?\]?[ \t]{0,40}"""
# A variable that is assigned a literal may have a suffix or a type: passwordForAdmin, password[32], password string.
_VARIABLE = _SENSITIVE + r"""(?:[A-Z][a-z]\w*)?\\?["']?\]?(?:\[\w*\]| string)?[ \t]{0,40}"""
_ASSIGNS = r"(?:(?::[ \t]?[\w\[\]|. ]{1,40}=|[=!]==?|:=|=>|<-|:)[ \t]{0,40}|=\s*(?:(?:new String)?\(\s*)?|\.equals\()"
_CALLS = rf"""(?i:set_?password\(|(?:get|env|setdefault|put|property|define)\(["'][\w.]{{0,60}}{_SENSITIVE}["'], ?)"""

# In each pattern at most one group matches, and that group is the secret.
_SOURCES = (
    r"-----BEGIN [A-Z0-9 ]{0,40}PRIVATE KEY(?: BLOCK)?-----((?:-{0,4}[^-\0])+)",
    f"({'|'.join(_TOKEN_SHAPES)})",
    # An AWS secret key has no recognisable prefix, but usually follows the key id.
    r"""A[KS]IA[A-Z0-9]{16}[^\0]{0,60}?["'\s=:,]([A-Za-z0-9/+]{40,})""",
    r"(?:hooks\.slack\.com/(?:services|workflows)|discord(?:app)?\.com/api/webhooks)/([\w/-]{16,})",
    # A password may hold "@" or "/" unescaped. Digits and then "/" are a port.
    r"""://[^\s/:\0]{0,256}:(?:([^\s/\0]+)|([^\s/\d\0][^\s@"'\0]{0,128}))@|://([\w-]{20,256})@""",
    r"""(?i:authorization)\\?["']?\]?[ \t]?[:=,][ \t]?\\?["']?(?i:basic|bearer|token|digest)[ \t]([^\s"'\\\0]+)""",
    r"\b[Bb]earer ([\w.~+/=-]{20,})",
    r"""(?i:[?&](?:sig|signature|x-amz-signature|key)=)([^\s&"'\0]{8,})""",
    r"""(?i:cookie)\\?["']?: ?\\?["']?[\w.-]+=([^"'\\\n\0]+)""",
    r":([^\s:\0]+)@tcp\(",
    rf"{_VARIABLE}{_ASSIGNS}{_QUOTED}",
    rf"""{_KEY}=[ \t]{{0,40}}(?:{_REFERENCE}|([^\s"'`=>\0]{_BARE}*))""",
    rf"{_KEY}:[ \t]{{1,40}}(?:{_REFERENCE}|{_PROSE}|({_BARE}+))",
    rf"{_KEY}: [|>][+-]?\r?\n[ \t]+([^\n\0]+(?:\n[ \t]+[\w+/=]{{16,}})*)",
    rf"""{_SENSITIVE}":(\d+)|\b(?i:password):(?:{_REFERENCE}|([A-Za-z]{_BARE}*))""",
    # A name and its value side by side, as in Kubernetes and .NET settings.
    rf"""{_SENSITIVE}["']?,?\s+["']?(?i:value)["']?[=:] ?(?:{_QUOTED}|{_REFERENCE}|{_PROSE}|({_BARE}+))""",
    rf"(?:#define|\bENV) +\w*{_SENSITIVE} +(?:{_QUOTED}|{_REFERENCE}|([^\s=\0]+))",
    r"(?:\bPASSWORD|IDENTIFIED BY|with password) '([^'\n\0]*)",
    rf"--[\w-]{{0,40}}(?i:password|passwd|token|secret|api-key) (?:{_QUOTED}|{_PROSE}|{_REFERENCE}|({_BARE}+))",
    rf""" (?:-u|--user)[ =]["']?[A-Za-z][\w.@-]{{0,64}}:(?:{_REFERENCE}|({_BARE}+))""",
    rf"(?:sshpass -p ?|\bmysql[^\n\0]{{0,60}}? -p)(?:{_QUOTED}|{_REFERENCE}|({_BARE}+))",
    rf"{_CALLS}{_QUOTED}",
    rf"(?:\bauth ?= ?|Auth|\.login)\([^,()\n\0]+, ?{_QUOTED}",
    rf"<[\w:]{{0,40}}{_SENSITIVE}>([^<\s\0]+)</",
)


def _compile(source: str, *, capture: bool = True) -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.never_capture = not capture
    options.max_mem = 64 << 20
    return re2.compile(source.encode(), options)


# Each is compiled on first use: most processes import this module, and few ever see a secret.
@cache
def _patterns() -> list[Any]:
    return [_compile(source) for source in _SOURCES]


@cache
def _any_pattern() -> Any:
    return _compile("|".join(_SOURCES), capture=False)


@cache
def _sensitive_key() -> Any:
    return _compile(rf"(?:{_SENSITIVE}|(?i:authorization|cookie))$")


def clip(text: str, limit: int = MAX_TEXT) -> str:
    """Cuts a long text before it is copied or redacted, which would cost time and memory for what is never shown.

    A word that the cut would split is dropped whole: half of a secret might not be recognised.
    """
    if len(text) <= limit:
        return text
    head = text[: limit - len(CUT_MARK)]
    words = head.rsplit(None, 1)
    for kept in (words[0] if len(words) > 1 else head, head.rstrip(_KEY_CHARACTERS)):
        if 0 < len(head) - len(kept) <= _LONGEST_KEY:
            return kept + CUT_MARK
    return head + CUT_MARK


def redact(text: str) -> str:
    """Returns the text with recognised secrets redacted, and without characters that PostgreSQL cannot store."""
    text = storable(text)
    data = text.encode()
    return _settled([data])[0] if _any_pattern().search(data) else text


def redaction_notice(reason: str | None) -> str | None:
    """What to tell the user if the reason that they typed is not stored as it is."""
    typed = storable(reason or "").strip()
    stored = redact(typed)
    return (
        None
        if stored == typed
        else f"Part of your reason looks like a secret, so it was stored as: {clip(stored, 300)}"
    )


def redact_all(texts: Iterable[str]) -> dict[str, str]:
    """Maps each text that redaction changes to its redacted form. Much faster than `redact` on many clean texts."""
    distinct = list(set(texts))
    try:
        data = "\0".join(distinct).encode()
    except UnicodeEncodeError:
        data = None
    if data is None or data.count(b"\0") >= len(distinct):
        return {text: clean for text in distinct if (clean := redact(text)) != text}
    suspects, index, position = [], 0, 0
    while position <= len(data) and (match := _any_pattern().search(data, position)):
        index += data.count(b"\0", position, start := match.start())
        suspects.append(distinct[index])
        index, position = index + 1, data.find(b"\0", start) + 1 or len(data) + 1
    cleaned = [clean for batch in _batches(suspects) for clean in _settled(batch)]
    return {text: clean for text, clean in zip(suspects, cleaned, strict=True) if clean != text}


def _batches(texts: list[str]) -> Iterator[list[bytes]]:
    """Limits how much is redacted at once, because every match in it is held in memory."""
    batch: list[bytes] = []
    size = 0
    for text in texts:
        batch.append(text.encode())
        if (size := size + len(text)) > _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _settled(texts: list[bytes]) -> list[str]:
    """Redacts repeatedly until nothing changes, since one replacement can create a new match.

    Redacting the result again therefore changes nothing. A text that is still changing at the end is replaced whole.
    """
    data = b"\0".join(texts)
    for _ in range(_MAX_ROUNDS):
        before, data = data, _replace_secrets(data)
        if data == before:
            return data.decode().split("\0")
    return [text.decode() if _replace_secrets(text) == text else MARK for text in data.split(b"\0")]


def _replace_secrets(data: bytes) -> bytes:
    found = (match for pattern in _patterns() for match in pattern.finditer(data))
    kept, position = [], 0
    for start, end in sorted(match.span(group) for match in found if (group := match.lastindex)):
        if end > start:
            if start >= position:
                kept += [data[position:start], _MARK]
            position = max(position, end)
    return b"".join([*kept, data[position:]])


@lru_cache(maxsize=4096)
def is_sensitive_key(key: str) -> bool:
    return _sensitive_key().search(storable(key).encode()) is not None


def redact_structure(value: Any) -> Any:
    """A copy of a JSON value with every text redacted, and without the values under sensitive keys."""
    if isinstance(value, Mapping):
        # {"name": "DB_PASSWORD", "value": ...} is a sensitive key too.
        named = any(isinstance(name := value.get(key), str) and is_sensitive_key(name) for key in ("name", "key"))
        return {
            redact(str(key)): MARK
            if (is_sensitive_key(str(key)) or (named and key == "value")) and not isinstance(inner, bool | None)
            else redact_structure(inner)
            for key, inner in value.items()
        }
    if isinstance(value, list | tuple):
        return [redact_structure(inner) for inner in value]
    return redact(value) if isinstance(value, str) else value


def redact_findings(findings: Iterable["Finding"]) -> None:
    """Redacts every text of these findings in place. Pass many at once: it is fastest in bulk."""
    findings = list(findings)
    texts: list[Any] = []
    for each in findings:
        texts += each.tool, each.rule, each.severity_source, each.path, each.message, each.snippet, each.help
        texts += each.help_url, *each.cwe, *each.cve
        if each.extras:
            texts += each.extras.texts()
    if changed := redact_all(filter(None, texts)):
        replace_texts(findings, changed)


def replace_texts(findings: Iterable["Finding"], changed: Mapping[str, str]) -> None:
    for finding in findings:
        for name in ("tool", "rule", "severity_source", "path", "message", "snippet", "help", "help_url"):
            if (text := getattr(finding, name)) in changed:
                setattr(finding, name, changed[text])
        finding.cwe = [changed.get(text, text) for text in finding.cwe]
        finding.cve = [changed.get(text, text) for text in finding.cve]
        if finding.extras:
            finding.extras = finding.extras.with_texts(lambda text: changed.get(text, text))
