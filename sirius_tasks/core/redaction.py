"""Replaces secrets in text with [REDACTED], in linear time. It recognises them by shape and by context.

Two rules hold for every pattern:
- It never matches a NUL, because `redact_all` joins many texts with NULs and searches them at once.
- Its closing delimiter (a quote, an END line) is optional. A match then never fails after reading far ahead, which
  would make the search quadratic, and a truncated secret is still caught.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from string import ascii_letters, digits
from typing import TYPE_CHECKING, Any

import re2

from sirius_tasks.core.linear_patterns import LinearPattern
from sirius_tasks.core.source_text import SourceText
from sirius_tasks.core.struct_texts import change_texts, texts_in
from sirius_tasks.core.text import storable
from sirius_tasks.schemas.languages import is_source_code

if TYPE_CHECKING:
    from sirius_tasks.schemas.scanner_finding import Finding

MARK = "[REDACTED]"
_MARK = MARK.encode()
_MAX_ROUNDS = 4
_BATCH_CHARACTERS = 1 << 20
CUT_MARK = " [truncated]"
MAX_TEXT = 64 << 10  # twice what a finding may hold
_LONGEST_KEY = 256
_HASHES = ("fingerprint", "traits", "commit")  # the only texts of a finding that are not redacted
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

# A GitHub workflow's permission, which only looks like a token's value.
_PERMISSION = rf"\bid-token:[ \t]{{1,40}}write{_ENDS}"

# In each pattern at most one group matches, and that group is the secret.
_UNQUOTED = (
    rf"""{_KEY}=[ \t]{{0,40}}(?:{_REFERENCE}|([^\s"'`=>\0]{_BARE}*))""",
    rf"{_PERMISSION}|{_KEY}:[ \t]{{1,40}}(?:{_REFERENCE}|{_PROSE}|({_BARE}+))",
    rf"""{_SENSITIVE}":(\d+)|\b(?i:password):(?:{_REFERENCE}|([A-Za-z]{_BARE}*))""",
)
_SOURCES = (
    r"-----BEGIN [A-Z0-9 ]{0,40}PRIVATE KEY(?: BLOCK)?-----((?:-{0,4}[^-\0])+)",
    f"({'|'.join(_TOKEN_SHAPES)})",
    # An AWS secret key has no recognisable prefix, but usually follows the key id.
    r"""A[KS]IA[A-Z0-9]{16}[^\0]{0,60}?["'\s=:,]([A-Za-z0-9/+]{40,})""",
    r"(?:hooks\.slack\.com/(?:services|workflows)|discord(?:app)?\.com/api/webhooks)/([\w/-]{16,})",
    # A password may hold "@" or "/" unescaped. Digits and then "/" are a port.
    r"""://[^\s/:\0]{0,256}:(?:([^\s/\0]+)|([^\s/\d\0][^\s@"'\0]{0,128}))@|://([\w-]{20,256})@""",
    r"""(?i:authorization)\\?["']?\]?[ \t]?[:=,][ \t]?\\?["']?(?i:basic|bearer|token|digest)[ \t]([^\s"'\\\0]+)""",
    r"""(?:\b_auth|\bnpmAuthIdent|["']auth\\?["'])[ \t]{0,40}[=:][ \t]{0,40}\\?["']?"""
    r"([A-Za-z0-9+/]{8,}=+|[A-Za-z0-9+/]{3,}[A-Z0-9+/][a-z]?[A-Z0-9+/][A-Za-z0-9+/]{6,})",
    r"\b[Bb]earer ([\w.~+/=-]{20,})",
    r"""(?i:[?&](?:sig|signature|x-amz-signature|key)=)([^\s&"'\0]{8,})""",
    r"""(?i:cookie)\\?["']?: ?\\?["']?[\w.-]+=([^"'\\\n\0]+)""",
    r":([^\s:\0]+)@tcp\(",
    rf"{_VARIABLE}{_ASSIGNS}{_QUOTED}",
    *_UNQUOTED,
    rf"{_KEY}: [|>][+-]?\r?\n[ \t]+([^\n\0]+(?:\n[ \t]+[\w+/=]{{16,}})*)",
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
# In source code: up to the first character of an expression that is assigned to a password.
_COMPUTED = rf"{_VARIABLE}{_ASSIGNS}[ \t]{{0,40}}[A-Za-z_$]"


def _compile(source: str, *, capture: bool = True) -> LinearPattern:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.never_capture = not capture
    options.max_mem = 64 << 20
    return LinearPattern(source, options)


# Each is compiled on first use: most processes import this module, and few ever see a secret.
@cache
def _patterns() -> list[LinearPattern]:
    return [_compile(source) for source in _SOURCES]


@cache
def _any_pattern(code: bool) -> LinearPattern:
    return _compile("|".join([*_SOURCES, *[_COMPUTED] * code]), capture=False)


@cache
def _computed() -> LinearPattern:
    return _compile(_COMPUTED, capture=False)


@cache
def _sensitive_key() -> LinearPattern:
    return _compile(rf"(?:{_SENSITIVE}|(?i:authorization|cookie))$")


def compile_patterns() -> None:
    """For a process that is forked many times. Each copy would otherwise take a tenth of a second to compile them."""
    for code in (False, True):
        redact("password = 'anything'", code=code)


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


def redact(text: str, *, code: bool = False) -> str:
    """Returns the text with recognised secrets redacted, and without characters that PostgreSQL cannot store.

    Pass `code` for source code. Its identifiers then stay, and the literals that a password is computed from don't.
    """
    text = storable(text)
    data = text.encode()
    return _settled([data], code)[0] if _any_pattern(code).search(data) else text


def redaction_notice(reason: str | None) -> str | None:
    """What to tell the user if the reason that they typed is not stored as it is."""
    typed = storable(reason or "").strip()
    stored = redact(typed)
    return (
        None
        if stored == typed
        else f"Part of your reason looks like a secret, so it was stored as: {clip(stored, 300)}"
    )


def redact_all(texts: Iterable[str], *, code: bool = False) -> dict[str, str]:
    """Maps each text that redaction changes to its redacted form. Much faster than `redact` on many clean texts."""
    distinct = list(set(texts))
    try:
        data = "\0".join(distinct).encode()
    except UnicodeEncodeError:
        data = None
    if data is None or data.count(b"\0") >= len(distinct):
        return {text: clean for text in distinct if (clean := redact(text, code=code)) != text}
    suspects, index, position = [], 0, 0
    while position <= len(data) and (match := _any_pattern(code).search(data, position)):
        index += data.count(b"\0", position, start := match.start())
        suspects.append(distinct[index])
        index, position = index + 1, data.find(b"\0", start) + 1 or len(data) + 1
    cleaned = [clean for batch in _batches(suspects) for clean in _settled(batch, code)]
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


def _settled(texts: list[bytes], code: bool) -> list[str]:
    """Redacts repeatedly until nothing changes, since one replacement can create a new match.

    Redacting the result again therefore changes nothing. A text that is still changing at the end is replaced whole.
    """
    data = b"\0".join(texts)
    for _ in range(_MAX_ROUNDS):
        before, data = data, _replace_secrets(data, code)
        if data == before:
            return data.decode().split("\0")
    return [text.decode() if _replace_secrets(text, code) == text else MARK for text in data.split(b"\0")]


def _secret_spans(data: bytes, code: bool) -> Iterator[tuple[int, int]]:
    source = SourceText(data.decode("latin-1")) if code else None  # one character for each byte
    for pattern, written in zip(_patterns(), _SOURCES, strict=True):
        spans = (match.span(group) for match in pattern.find_all(data) if (group := match.lastindex))
        if source and written in _UNQUOTED:
            spans = (part for span in spans for part in source.hidden_parts(*span))
        yield from spans
    if source:
        for match in _computed().find_all(data):
            if source.is_code(start := match.end() - 1):
                yield from source.literals(start)


def _replace_secrets(data: bytes, code: bool) -> bytes:
    kept, position = [], 0
    for start, end in sorted(_secret_spans(data, code)):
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


def redact_findings(findings: Sequence["Finding"]) -> None:
    """Redacts every text of these findings in place. Pass many at once: it is fastest in bulk."""
    rewrite_findings(findings, redact_all)


def rewrite_findings(
    findings: Sequence["Finding"], rewrite: Callable[..., Mapping[str, str]], without: Collection[str] = ()
) -> None:
    """Rewrites the texts in all fields but those of `without`. `rewrite` is called like `redact_all`."""
    quoting = [each for each in findings if each.snippet]
    source_paths = set(filter(is_source_code, {each.path for each in quoting}))
    for code in (False, True):
        chosen = [each for each in quoting if (each.path in source_paths) == code]
        if changed := rewrite([each.snippet for each in chosen], code=code):
            for each in chosen:
                each.snippet = changed.get(each.snippet or "", each.snippet)
    without = {*without, *_HASHES, "snippet"}
    if changed := rewrite(texts_in(findings, without)):
        change_texts(findings, lambda text, limit: changed[text][:limit] if text in changed else text, without)
