"""Templates are stored in a form that agents can read, and otherwise as they were written."""

import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from sirius_tasks.catalog.errors import BadFile
from sirius_tasks.catalog.templates.parsing import parse_template
from tests.support.catalog import CASES

CLEAN = """\
# Équipe 😀
id: T-1
info:  # about it
  name: Telnet  # short
  severity: high  # agreed
  version: 1.10
detection:
  logic: any
  steps:
    - type: file_content
      platforms: [linux]  # for now
      weight: 0.5
      config: {path: /etc/x, regex: 'High'}
"""
HEAD = "info:  # about it\n  name: Telnet  # short\n  severity: high  # agreed\n"


def with_info(lines):
    return CLEAN.replace("  version: 1.10\n", f"  {lines}\n")


def check_for_agents(content):
    """What the agent's parser demands, checked with another YAML reader than ours."""
    document = yaml.safe_load(content.decode())
    info, detection = document["info"], document["detection"]
    assert info["name"]
    assert info["severity"] in ("info", "low", "medium", "high", "critical")
    for name in ("author", "vulnerability_id", "cvss_vector", "description", "version", "remediation"):
        assert not isinstance(info.get(name), list | dict)
    assert all(isinstance(info.get(name, []), list) for name in ("references", "cve", "cwe", "tags"))
    assert all(isinstance(info.get(name, 0), int | float) for name in ("risk_score", "cvss_score"))
    assert detection.get("logic", "all") in ("all", "any")
    for step in detection["steps"]:
        assert isinstance(step.get("weight", 0), int | float)
        assert isinstance(step.get("platforms", []), list)
        assert set(step.get("platforms", [])) <= {"linux", "darwin", "windows"}
    return document


@pytest.mark.parametrize(
    ("name", "line", "old", "new"),
    [
        ("author-list", 5, "[a, b]", '"a, b"'),
        ("one-cve", 5, "CVE-2020-1234", "[CVE-2020-1234]"),
        ("platform-macos", 9, "[macos]", "[darwin]"),
        ("quoted-weight", 10, '"0.5"', "0.5"),
        ("severity-case", 4, "High", "high"),
        ("top-level", 2, "name: n\nseverity", "info:\n  name: n\n  severity"),
        ("utf16", 1, "", ""),
    ],
)
def test_each_known_case_is_corrected_and_nothing_else_changes(name, line, old, new):
    content = (CASES / "templates" / f"{name}.yaml").read_bytes()
    read = parse_template(content)
    assert read.content.decode() == content.decode("utf-16" if name == "utf16" else "utf-8").replace(old, new)
    assert read.corrections[0].line == line
    check_for_agents(read.content)


@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["LF", "CRLF"])
@pytest.mark.parametrize(
    ("written", "stored"),
    [
        (CLEAN.replace("high", "HIGH").replace("any", "Any").replace("[linux]", "Linux"), CLEAN),
        (CLEAN.replace("id:", "ID:").replace("severity:", "Severity:").replace("type:", "Type:"), CLEAN),
        (CLEAN.replace("0.5", "!!str 0.5"), CLEAN),
        (CLEAN.replace("0.5", "!share 0.5"), CLEAN),
        (CLEAN.replace("0.5", "' 5e-1'"), CLEAN),
        (
            CLEAN.replace("[linux]", "\n        - macOS # a\n        - OSX"),
            CLEAN.replace("[linux]", "\n        - darwin # a\n        - darwin"),
        ),
        (CLEAN.replace(HEAD, "name: Telnet  # short\nseverity: High  # agreed\ninfo:  # about it\n"), CLEAN),
        (CLEAN.replace("  name: Telnet  # short\n", "") + "name: Telnet  # short", CLEAN),
        (
            "name: >\n  Two\n  lines\n" + CLEAN.replace("  name: Telnet  # short\n", ""),
            CLEAN.replace("Telnet  # short", ">\n    Two\n    lines"),
        ),
        (
            "id: a\nname: n # kept\ninfo: {severity: low}\ndetection: {steps: [{type: t}]}\n",
            'id: a\n# kept\ninfo: {"name": "n", severity: low}\ndetection: {steps: [{type: t}]}\n',
        ),
        (with_info("tags: web, nginx  # both"), with_info('tags: ["web, nginx"]  # both')),
        (with_info("cwe: 79\n  cve: ''"), with_info("cwe: [79]\n  cve: []")),
        (with_info("references: https://x.invalid/?a=[1]"), with_info('references: ["https://x.invalid/?a=[1]"]')),
        (with_info("references: [https://x.invalid/?a]"), with_info('references: ["https://x.invalid/?a"]')),
        (with_info('description: "a\\/b"'), with_info('description: "a/b"')),
        (with_info("cve: >-  # one\n    CVE-1\n\n  cwe: []"), with_info('cve: # one\n         ["CVE-1"]\n\n  cwe: []')),
        (with_info("author:\n  - A # lead\n  - B # too"), with_info('author:\n    # lead\n    "A, B" # too')),
        (with_info("vulnerability_id: [CVE-1]"), with_info('vulnerability_id: "CVE-1"')),
        (with_info("risk_score: '7'\n  cvss_score: \"9.80\""), with_info("risk_score: 7\n  cvss_score: 9.80")),
        (with_info("description: &d x\n  tags: *d"), with_info("description: &d x\n  tags: [x]")),
        (with_info("cve: &c x\n  tags: *c"), with_info("cve: &c [x]\n  tags: [x]")),
        ("%YAML 1.2\n---\n" + CLEAN, "%YAML 1.1\n---\n" + CLEAN),
        ("\ufeff" + CLEAN.replace("high", "High"), "\ufeff" + CLEAN),
    ],
    ids=lambda text: "",
)
def test_a_plain_meaning_is_corrected_in_place_with_its_comments(written, stored, newline):
    read = parse_template(written.replace("\n", newline).encode())
    assert read.content.decode() == stored.replace("\n", newline)
    assert read.corrections
    assert parse_template(read.content).corrections == []


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_every_unicode_encoding_becomes_utf8(encoding):
    assert parse_template(CLEAN.encode(encoding)).content == CLEAN.encode()


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        with_info("author: 7\n  description: 2024-01-01\n  tags: [1, true, ~]\n  cve:\n  CWE: x\n  risk_score: 11"),
        with_info("risk_score: .inf\n  cvss_score: .NaN\n  author: !team red\n  tags: !sorted [a, !x:int b]"),
        CLEAN.replace("'High'", "!re 'High'").replace("Telnet", "!text null") + "owners: !!set {a, b}\n",
        CLEAN.replace("0.5", "1e-1") + "name: ignored\nauthor: [a, b]\ndescription: {a: b}\n",
    ],
)
def test_what_agents_can_read_is_stored_byte_for_byte(text):
    read = parse_template(text.encode())
    assert (read.content, read.corrections) == (text.encode(), [])


def test_the_public_templates_are_stored_byte_for_byte(samples):
    files = [path.read_bytes() for path in (samples / "agent-modules" / "templates").rglob("*.y*ml")]
    assert len(files) == 21
    assert [parse_template(content).content for content in files] == files


@pytest.mark.parametrize(
    ("text", "line", "reason"),
    [
        (CLEAN.replace("linux", "solaris"), 11, 'platform "solaris" is not one of'),
        (CLEAN.replace("0.5", "0,5"), 12, "not a number"),
        (CLEAN.replace("{path: /etc/x, regex: 'High'}", "[a]"), 13, "config must be a mapping"),
        (with_info("risk_score: high"), 6, 'risk_score "high" is not a number'),
        (with_info("remediation: [Stop it, Remove it]"), 6, "info.remediation must be one text"),
        (with_info("author: {name: A}"), 6, "info.author must be one text"),
        (with_info("references:\n    - Advisory: https://x.invalid"), 7, "must hold only texts"),
        (CLEAN.replace("id: ", "id:\xa0"), 2, "no-break space"),
        (f"```yaml\n{CLEAN}```\n", 1, "remove the lines with"),
        (with_info("author: !!int me"), 6, "remove the tag"),
        (CLEAN.replace("  logic", "\ufeff  logic"), 8, "stray byte order mark"),
        ("---\n---\n" + CLEAN, 4, "second YAML document"),
        (CLEAN.replace("high", "&s High").replace("'High'", "*s"), 5, "aliases or layout prevent"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_an_unclear_meaning_is_rejected_with_its_line(text, line, reason):
    with pytest.raises(BadFile) as caught:
        parse_template(text.encode())
    assert reason in caught.value.reason
    assert caught.value.line == line


WORDS = st.text("aZ7é😀 ,:#?[]'\"\\/-\n", min_size=1, max_size=12).filter(str.strip)


@given(
    name=WORDS,
    lists=st.dictionaries(st.sampled_from(["references", "cve", "cwe", "tags"]), WORDS),
    authors=st.lists(WORDS, min_size=1, max_size=3),
    moved=st.sets(st.sampled_from(["name", "severity"])),
    style=st.sampled_from([True, False, None, "json"]),
    sort_keys=st.booleans(),
)
def test_any_mix_of_spellings_and_layouts_keeps_its_meaning(name, lists, authors, moved, style, sort_keys):
    step = {"type": "t", "platforms": "MacOS", "weight": "0.25", "config": {"regex": name}}
    info = {"name": name, "severity": "Low", "author": authors, **lists}
    written = {"id": "T", "info": info, "detection": {"steps": [step]}} | {
        each: info.pop(each) for each in sorted(moved)
    }
    if style == "json":
        text = json.dumps(written, ensure_ascii=False, indent=2, sort_keys=sort_keys)
    else:
        text = yaml.safe_dump(written, default_flow_style=style, sort_keys=sort_keys, allow_unicode=True, width=30)
    assert check_for_agents(parse_template(text.encode()).content) == {
        "id": "T",
        "info": {"name": name, "severity": "low", "author": ", ".join(authors)} | {n: [v] for n, v in lists.items()},
        "detection": {"steps": [step | {"platforms": ["darwin"], "weight": 0.25}]},
    }
