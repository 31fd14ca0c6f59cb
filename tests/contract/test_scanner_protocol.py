import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from marshmallow import ValidationError

from sirius_tasks.schemas.scanner_fields import StructSchema
from sirius_tasks.schemas.scanner_finding import FindingSchema, decode_findings
from sirius_tasks.schemas.scanner_manifest import result_digest
from tests.support.scanner import read_reports, result, sarif

GOOD = {
    "ordinal": 0,
    "fingerprint": "0" * 32 + ":1",
    "tool": "lint",
    "rule": "R1",
    "severity": "high",
    "severity_source": "result level",
    "secret": False,
    "path": "app.py",
    "line": 1,
    "end_line": None,
    "column": None,
    "message": "é",
    "snippet": None,
    "cwe": ["CWE-79"],
    "cve": [],
    "help": None,
    "help_url": None,
    "truncated": False,
}
EDGES = [
    *(None, True, False, -1, 0, 1, 1.0, 1.5, 499_999, 500_000, 2**31 - 1, 2**31, 2**70, {}, {"a": 1}),
    *("", "1", "true", "high", "HIGH", "\0", "\ud800", "😀" * 256, "x" * 257, "😀" * 1024, "x" * 1025),
    *("a" * 32 + ending for ending in (":1", ":0", ":1\n", ":9999999", ":10000000", "")),
    *([], [""], [None], [1], ["x"] * 32, ["x"] * 33, ["x" * 257], [["x"]], ["\ud800"]),
]


def verdicts(finding):
    data = json.dumps([finding])
    answers = []
    for load in (decode_findings, lambda data: FindingSchema(many=True).load(json.loads(data))):
        try:
            answers.append(load(data.encode()))
        except ValidationError:
            answers.append("refused")
    return answers


@pytest.mark.parametrize("field", GOOD)
def test_fast_decoder_and_schema_agree_on_every_edge(field):
    seen = set()
    for value in [GOOD[field], *EDGES]:
        fast, schema = verdicts(GOOD | {field: value})
        assert fast == schema, value
        seen.add(fast == "refused")
    assert seen == {True, False}
    assert verdicts({name: value for name, value in GOOD.items() if name != field}) == ["refused"] * 2


@pytest.mark.parametrize(
    "extras",
    [
        lambda value: value,
        lambda value: {"host": value},
        lambda value: {"archive": value},
        lambda value: {"aliases": value},
        lambda value: {"package": value},
        lambda value: {"package": {"name": value}},
        lambda value: {"package": {"name": "x", "purl": value, "version": value, "fixed": value}},
        lambda value: {"other_locations": value},
        lambda value: {"other_locations": [{"path": value, "line": 1, "end_line": None, "column": None}]},
        lambda value: {"other_locations": [{"path": "a", "line": value, "end_line": value, "column": value}]},
    ],
)
def test_fast_decoder_and_schema_agree_on_the_extras(extras):
    answers = [verdicts(GOOD | {"extras": extras(value)}) for value in EDGES]
    assert [fast for fast, _ in answers] == [schema for _, schema in answers]
    assert {fast == "refused" for fast, _ in answers} == {True, False}


@given(
    st.dictionaries(st.sampled_from([*GOOD, "extra"]), st.text() | st.integers() | st.sampled_from(EDGES), max_size=2)
)
def test_fast_decoder_and_schema_agree_on_any_change(changes):
    fast, schema = verdicts(GOOD | changes)
    assert fast == schema


def test_every_schema_has_the_fields_of_its_struct():
    schemas = StructSchema.__subclasses__()
    assert len(schemas) >= 12
    for schema in schemas:
        assert set(schema().fields) == set(schema.makes.__struct_fields__)


def test_result_digest_covers_the_whole_manifest():
    manifest = read_reports(sarif([result()])).manifest
    assert result_digest(manifest) == manifest.result_digest
    for field in set(manifest.__struct_fields__) - {"result_digest"}:
        assert result_digest(msgspec.structs.replace(manifest, **{field: "x"})) != manifest.result_digest
