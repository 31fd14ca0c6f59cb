"""Reads Nmap XML: open ports, host scripts, and the vulnerabilities that scripts report."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError, TreeBuilder
from xml.parsers import expat

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser, iterparse

from sirius_tasks.core import ratings
from sirius_tasks.core.redaction import MARK
from sirius_tasks.scanner.formats.documents import MAX_DEPTH, Report, unreadable
from sirius_tasks.scanner.scan.results import Begin, Place, Rule, ToolResult
from sirius_tasks.schemas.evidence_enums import Severity

_BREAKS_OFF = {
    expat.errors.codes[error]
    for error in (
        expat.errors.XML_ERROR_NO_ELEMENTS,
        expat.errors.XML_ERROR_UNCLOSED_TOKEN,
        expat.errors.XML_ERROR_PARTIAL_CHAR,
        expat.errors.XML_ERROR_UNCLOSED_CDATA_SECTION,
    )
}
_VULNERABLE = re.compile(r"(?<!NOT )(?<!NOT_)\bVULNERABLE\b")
_VULNERS_LINE = re.compile(r"(?m)^[ \t]{0,16}(\S+)[ \t]+(\d+\.\d)[ \t]+https://vulners\.com/")
# A line of Nmap's `creds` library: "user:password - Valid credentials", or the password alone.
_ACCOUNT = re.compile(r"(?m)^([ \t]*+(?:[^:\n]*+:)?)(.+?)(?= - Valid credentials)")
_OPEN_PORT = Rule("open-port", [], [])


class _TooDeep(Exception):
    pass


class _ShallowBuilder(TreeBuilder):
    """Raises as soon as an element is nested too deeply. iterparse's events come too late to give the right line."""

    depth = 0

    def start(self, tag: str, attrs: dict[str, str], /) -> Element:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise _TooDeep
        return super().start(tag, attrs)

    def end(self, tag: str, /) -> Element:
        self.depth -= 1
        return super().end(tag)


def is_nmap(report: Report) -> bool:
    return report.is_xml


def read_nmap(report: Report, begin: Begin) -> None:
    # After conversion to UTF-8, the file's encoding declaration is wrong, so override it.
    parser = DefusedXMLParser(target=_ShallowBuilder(), encoding="utf-8" if report.transcoded else None)
    reading: ToolResult | None = None
    opened: list[Element] = []
    finished = False
    try:
        for event, element in iterparse(report.data, ("start", "end"), parser):
            if reading is None:
                if element.tag != "nmaprun":
                    raise unreadable("at the root element: this XML is not Nmap's. Write a report with nmap -oX.")
                reading = begin("nmap", element.get("version"))
            if event == "start":
                opened.append(element)
            elif opened.pop() is not None and len(opened) == 1:
                finished |= _read_section(element, reading)
                opened[0].remove(element)
    except _TooDeep:
        line = parser.parser.CurrentLineNumber
        raise unreadable(f"line {line}: the XML is nested more than {MAX_DEPTH} levels deep.") from None
    except DefusedXmlException:
        line = parser.parser.CurrentLineNumber
        raise unreadable(f"line {line}: the XML declares an entity, which Nmap never does.") from None
    except ParseError as error:
        place = f"line {error.position[0]}, column {error.position[1] + 1}"
        if reading is None or error.code not in _BREAKS_OFF:
            raise unreadable(f"{place}: the XML is malformed: {expat.ErrorString(error.code)}.") from None
        if len(opened) > 1 and opened[1].tag == "host":
            _read_section(opened[1], reading)
        reading.add_gap(f"the file breaks off at {place}")
        return
    except (LookupError, ValueError):
        raise unreadable("line 1: the XML declares an encoding that cannot be read. Save it as UTF-8.") from None
    if reading and not finished:
        reading.add_gap("the report does not say that the run finished")


def _read_section(element: Element, reading: ToolResult) -> bool:
    """Reads one child of <nmaprun>. Returns whether it marks the end of the run."""
    _take_credentials(element, reading)
    if element.tag == "host":
        _read_host(element, reading)
    elif element.tag in ("prescript", "postscript"):
        for script in element.iterfind("script"):
            _add_vulnerabilities(script, Place(), reading)
    elif element.tag == "runstats" and (end := element.find("finished")) is not None:
        # Nmap before 5.30 has no `exit` attribute, and writes <finished> only on success.
        if end.get("exit", "success") != "success":
            reading.add_gap(f"the run failed: {end.get('errormsg') or 'Nmap gives no reason'}")
        elif element.find("hosts[@total='0']") is not None and not reading.findings:
            reading.add_gap("the run had no target to scan")
        return True
    return False


def _take_credentials(section: Element, reading: ToolResult) -> None:
    """Redacts the working passwords that scripts such as ftp-brute and http-default-accounts print."""
    for script in section.iter("script"):
        output = script.get("output", "")
        for table in (script, *script.iter("table")):
            values = _values(table)
            if reading.collection.secrets.take_properties(values) and values.get("password"):
                # Replace it here too, since KnownSecrets ignores very short and very common passwords.
                account = f"{values.get('username', '')}:"
                output = output.replace(account + values["password"], account + MARK)
        script.set("output", _ACCOUNT.sub(rf"\1{MARK}", output))


def _read_host(host: Element, reading: ToolResult) -> None:
    addresses = sorted(host.iterfind("address"), key=lambda address: address.get("addrtype") == "mac")
    address = (addresses[0].get("addr") if addresses else None) or "unknown"
    if host.get("timedout") == "true":
        reading.add_gap("Nmap gave up on this host at its time limit", address)
    prefix = f"[{address}]" if ":" in address else address
    for port in host.iterfind("ports/port"):
        number = f"{port.get('portid')}/{port.get('protocol')}"
        place = Place(f"{prefix}:{number}")
        scripts = port.findall("script")
        if port.find("state[@state='open']") is not None:
            service = port.find("service")
            facts = {} if service is None else service.attrib
            named = " ".join(filter(None, map(facts.get, ("name", "product", "version", "extrainfo"))))
            output = "\n".join(f"{script.get('id')}: {script.get('output', '').rstrip()}" for script in scripts)
            message = f"Port {number} is open" + (f": {named}" if named else "")
            # Only the port identifies the finding: script output and detected versions vary between runs.
            reading.add(_OPEN_PORT, (Severity.INFO, "open port"), place, message, output or None, code=number)
        for script in scripts:
            _add_vulnerabilities(script, place, reading)
    for script in host.iterfind("hostscript/script"):
        name, place = script.get("id") or "script", Place(address)
        output = script.get("output", "").strip()
        severity: tuple[Severity, str] = (Severity.INFO, "host script")
        reading.add(Rule(name, [], []), severity, place, f"Host script {name}", output or None, code=name)
        _add_vulnerabilities(script, place, reading)


def _add_vulnerabilities(script: Element, place: Place, reading: ToolResult) -> None:
    name = script.get("id") or "script"
    for rule, severity, message in _vulners(script) if name == "vulners" else _states(script, name):
        reading.add(rule, severity, place, message, code=name)


def _vulners(script: Element) -> Iterator[tuple[Rule, tuple[Severity, str], str]]:
    entries = [
        (software.get("key"), _values(entry))
        for software in script.iter("table")
        for entry in software.findall("table")
    ]
    entries += [(None, _values(entry)) for entry in script.findall("table")]
    entries = [(software, values) for software, values in entries if values.get("id")] or [
        (None, {"id": name, "cvss": score}) for name, score in _VULNERS_LINE.findall(script.get("output", ""))
    ]
    for software, values in entries:
        name, score = values["id"], ratings.score_of(values.get("cvss"))
        link = f"https://vulners.com/{values['type']}/{name}" if values.get("type") else None
        message = f"{name} affects {software or 'this service'}"
        message += "" if score is None else f" (CVSS {score:g})"
        message += ", and is an exploit" if values.get("is_exploit") == "true" else ""
        severity: tuple[Severity, str] = (
            (Severity.MEDIUM, "no score") if score is None else (ratings.from_score(score), "CVSS")
        )
        yield Rule(name, [], ratings.cves_in([name]), help_url=link), severity, message


def _states(script: Element, name: str) -> Iterator[tuple[Rule, tuple[Severity, str], str]]:
    """Reads the tables of Nmap's `vulns` library. Without any, looks for the word VULNERABLE in the output."""
    tables = [table for table in (script, *script.iter("table")) if "VULNERABLE" in _values(table).get("state", "")]
    for table in tables:
        values = _values(table)
        if not _VULNERABLE.search(values["state"]):
            continue
        ids = _texts(table, "ids")
        key = table.get("key", "")
        # A vulnerability without an id gets a key such as "NMAP-1", which differs between runs.
        known_as = key if key and not key.startswith("NMAP-") else next(iter(ids), name).rpartition(":")[2]
        scores = [score for text in _texts(table, "scores") if (score := ratings.score_of(text)) is not None]
        rule = Rule(
            known_as or name,
            [],
            ratings.cves_in([key, *ids]),
            "\n".join(_texts(table, "description")) or None,
            next(filter(None, map(ratings.web_link, _texts(table, "refs"))), None),
        )
        severity: tuple[Severity, str] = (
            (ratings.from_score(max(scores)), "CVSS") if scores else (Severity.HIGH, "VULNERABLE")
        )
        yield rule, severity, f"{values.get('title') or name}: {values['state']} ({name})"
    output = script.get("output", "")
    if not tables and _VULNERABLE.search(output):
        cves = ratings.cves_in([output])
        yield (
            Rule(cves[0] if len(cves) == 1 else name, [], cves),
            (Severity.HIGH, "VULNERABLE"),
            f"{name}: {output.strip()}",
        )


def _values(table: Element) -> dict[str, str]:
    return {each.get("key", ""): (each.text or "").strip() for each in table.iterfind("elem")}


def _texts(table: Element, key: str) -> list[str]:
    return [(each.text or "").strip() for each in table.iterfind(f"table[@key='{key}']/elem")]
