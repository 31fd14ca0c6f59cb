"""OSV's evaluation rules, from the files of a source to the vulnerabilities of a release."""

import json
import zipfile
from contextlib import ExitStack

import msgspec
import pytest

from sirius_tasks.core import archive_guards
from sirius_tasks.core.errors import Refused
from sirius_tasks.dependencies.ecosystems import CRATES, GO, NPM, PYPI
from sirius_tasks.dependencies.matching import IndexFile, Matcher
from sirius_tasks.dependencies.packages import Dependency, Unchecked
from sirius_tasks.dependencies.sboms import Bom, components_of
from sirius_tasks.scanner_data import osv_files
from sirius_tasks.scanner_data.osv_files import SourceReader
from tests.support.advisories import record, zipped

CRITICAL = [{"type": "CVSS_V3", "score": "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"}]


def read(folder, files, complete=False):
    with SourceReader("source", folder, lambda *_: None, complete=complete) as reader:
        for name, content in files.items():
            (folder / "file").write_bytes(content)
            reader.read(name, folder / "file")
        return reader.parts()


@pytest.fixture
def matcher(tmp_path):
    """Each argument is one source: a list of records, or a zip. The first `complete` ones cover their ecosystems."""

    def make(*sources, complete=0):
        zips = (zipped(*each) if isinstance(each, list) else each.read_bytes() for each in sources)
        parts = [part for at, data in enumerate(zips) for part in read(tmp_path, {"records.zip": data}, at < complete)]
        return stack.enter_context(Matcher(IndexFile(part.name, part.file, bool(part.covers)) for part in parts))

    with ExitStack() as stack:
        yield make


def found(matcher, version, name="a", ecosystem=PYPI):
    return matcher.assess(Dependency(ecosystem, name, version)).vulnerabilities


@pytest.mark.parametrize(
    ("events", "fixes"),
    [
        ("introduced 1.0, fixed 2.0", {"1.0": "2.0", "1.10": "2.0", "2.0rc1": "2.0"}),
        ("introduced 1.0, last_affected 2.0", {"1.0": None, "1.10": None, "2.0rc1": None, "2.0": None}),
        ("introduced 2.0, last_affected 2.0", {"2.0": None}),
        ("fixed 3.0, introduced 2.0, fixed 1.1, introduced 0", {"0.dev1": "1.1", "1.0": "1.1", "2.0": "3.0"}),
        ("introduced 1.0, introduced 1.10, fixed 1.10, fixed 2.0rc1", {"1.0": "2.0rc1", "1.10": "2.0rc1"}),
        ("introduced 1.0, fixed 1.0", {}),
        ("introduced 2.0", {"2.0": None, "3.0": None}),
        ("introduced 1.0, limit 1.10", {"1.0": None}),
        ("introduced 3.0, limit *", {"3.0": None}),
    ],
)
def test_events_decide_who_is_affected_and_what_fixes_it(matcher, events, fixes):
    advisories = matcher([record("A-1", "a", *events.split(", "))])
    versions = ("0.dev1", "1.0", "1.10", "2.0rc1", "2.0", "3.0")
    assert {version: each.fixed for version in versions for each in found(advisories, version)} == fixes


def test_listed_versions_count_beside_ranges(matcher):
    advisories = matcher([record("A-1", "a", "introduced 2", "fixed 3", affected={"versions": ["1.0.0"]})])
    assert [len(found(advisories, version)) for version in ("1.0", "1.1", "2.5")] == [1, 0, 1]


def test_names_are_compared_as_their_ecosystem_does(matcher):
    names = {PYPI: "Zope.Interface", CRATES: "a_b", NPM: "JSONStream", GO: "example.org/Big"}
    advisories = matcher([record(f"A-{each.name}", name, ecosystem=each.name) for each, name in names.items()])
    asked = {PYPI: "zope_interface", CRATES: "A-b", NPM: "jsonstream", GO: "example.org/big"}
    assert [each for each, name in asked.items() if found(advisories, "1.0.0", name, each)] == [PYPI, CRATES]
    assert all(found(advisories, "1.0.0", name, each) for each, name in names.items())


@pytest.mark.parametrize(
    ("ecosystem", "name", "events", "purl", "answers"),
    [
        (
            *("RubyGems", "native", ("introduced 1.2.0.rc1", "fixed 1.10.1.1"), "pkg:gem/native"),
            {"1.2.0.beta2": [], "1.2": ["1.10.1.1"], "1.10.1-java": ["1.10.1.1"], "1.10.1.1-x86_64-linux": []},
        ),
        (
            *("Packagist", "Acme/Http", ("introduced 2.0.0-beta1", "fixed 2.4.3-p2"), "pkg:composer/acme/http"),
            {"v2.0.0-alpha3": [], "v2.4.3": ["2.4.3-p2"], "2.4.3-p10": [], "dev-main": None, "3.x-dev": None},
        ),
        (
            *("Maven", "org.example:core", ("introduced 2.0-beta9", "fixed 2.15.0"), "pkg:maven/org.example/core"),
            {"2.0-beta8": [], "2.0-rc1": ["2.15.0"], "2.9.1?type=jar": ["2.15.0"], "2.15.Final": [], "LATEST": None},
        ),
        (
            *("NuGet", "Acme.Json", ("introduced 0", "fixed 13.0.1"), "pkg:nuget/ACME.json"),
            {"9.0.1": ["13.0.1"], "13.0.1-Beta1": ["13.0.1"], "13.0.1.0": [], "[1.0,)": None},
        ),
    ],
)
def test_an_sbom_s_packages_are_matched_in_their_own_ecosystem(matcher, ecosystem, name, events, purl, answers):
    """Each version has the fixes of its vulnerabilities, or None if it is unchecked."""
    advisories = matcher([record("A-1", name, *events, ecosystem=ecosystem), record("B-1", name, ecosystem="npm")])
    bom = msgspec.convert({"components": [{"purl": f"{purl}@{version}"} for version in answers]}, Bom)
    assessed = [advisories.assess(each.dependency) for each in components_of(bom)]
    fixes = [None if each.unchecked else [it.fixed for it in each.vulnerabilities] for each in assessed]
    assert dict(zip(answers, fixes, strict=True)) == answers


def test_aliases_give_one_vulnerability_with_the_best_rating_and_a_fix_for_all(matcher):
    moderate = {"severity": "MODERATE", "cwe_ids": ["CWE-79"]}
    records = [
        record("A-1", "a", "introduced 0", "fixed 2", aliases=["CVE-2030-1"]),
        record("B-1", "a", "introduced 0", "fixed 3", aliases=["CVE-2030-1"], database_specific=moderate),
        record("C-1", "a", aliases=["D-1"], related=["A-1"]),
        record("D-1", "another", severity=CRITICAL),
    ]
    assert [(it.id, it.aliases, it.severity, it.fixed, it.cwe) for it in found(matcher(records), "1")] == [
        ("C-1", ["D-1"], "critical", None, []),
        ("A-1", ["B-1", "CVE-2030-1"], "medium", "3", ["CWE-79"]),
    ]


def test_unrated_is_high_malicious_is_critical_and_informational_is_low(matcher):
    records = [
        record("A-1", "a"),
        record("MAL-1", "a", database_specific={"severity": "LOW"}),
        record("RUSTSEC-1", "a", "introduced 0", affected={"database_specific": {"informational": "unmaintained"}}),
        record("W-1", "a", withdrawn="2030-01-02T00:00:00Z"),
    ]
    severities = {each.id: each.severity for each in found(matcher(records), "1")}
    assert severities == {"MAL-1": "critical", "A-1": "high", "RUSTSEC-1": "low"}


def test_the_latest_revision_of_a_record_counts_whichever_source_has_it(matcher):
    old = [record("A-1", "a"), record("B-1", "a")]
    new = [record("A-1", "a", withdrawn="2031-01-01T00:00:00Z", modified="2031-01-01T00:00:00Z"), record("B-1", "a")]
    for sources in ((old, new), (new, old)):
        for complete in (0, 2):
            assert [each.id for each in found(matcher(*sources, complete=complete), "1")] == ["B-1"]


@pytest.mark.parametrize(
    ("package", "change"),
    [("fork", {}), ("a", {"withdrawn": "2031-01-01T00:00:00Z"}), ("a", {"database_specific": {"severity": "LOW"}})],
)
@pytest.mark.parametrize(("rating", "severity"), [({"severity": CRITICAL}, "critical"), ({}, "high")])
def test_a_source_that_is_not_complete_takes_nothing_away(matcher, package, change, rating, severity):
    public = [record("A-1", "a", **rating)]
    own = [record("A-1", package, modified="2031-01-01T00:00:00Z", **change)]
    assert [(each.id, each.severity) for each in found(matcher(public, own, complete=1), "1")] == [("A-1", severity)]


def test_what_can_not_be_compared_is_unchecked_and_never_clean(matcher):
    commits = {"ranges": [{"type": "GIT", "events": [{"introduced": "0"}, {"fixed": "abc"}]}]}
    advisories = matcher(
        [
            record("A-1", "a", "introduced 0", "fixed 2.0.0", ecosystem="npm"),
            record("B-1", "b", "introduced 0", "fixed soon", ecosystem="npm"),
            record("C-1", "c", affected=commits, ecosystem="npm"),
            record("MAL-1", "d", ecosystem="npm"),
        ]
    )
    asked = (("a", "latest"), ("a", "2.0.0"), ("b", "1.0.0"), ("c", "1.0.0"), ("d", "latest"))
    answers = [advisories.assess(Dependency(NPM, *each)) for each in asked]
    assert [(len(each.vulnerabilities), each.unchecked) for each in answers] == [
        *((0, Unchecked.ODD_VERSION), (0, None), (0, Unchecked.ODD_ADVISORY), (0, Unchecked.ODD_ADVISORY)),
        (1, Unchecked.ODD_VERSION),
    ]


def test_an_export_speaks_only_for_its_own_ecosystem(tmp_path):
    both = record("A-1", "a")
    both["affected"] += record("A-1", "a", ecosystem="npm")["affected"]
    for name, parts in (("x/PyPI/all.zip", [("PyPI", ["PyPI"])]), ("x/all.zip", [("PyPI", []), ("npm", [])])):
        assert [(part.name, part.covers) for part in read(tmp_path, {name: zipped(both)})] == parts


def test_a_damaged_zip_is_refused_or_read_rightly(tmp_path):
    whole = zipped(record("A-1", "a"), record("A-2", "a"))
    for position in range(len(whole)):
        for data in (whole[:position], whole[:position] + bytes([whole[position] ^ 0x81]) + whole[position + 1 :]):
            try:
                parts = read(tmp_path, {"PyPI/all.zip": data})
            except Refused as refusal:
                assert "Nothing was changed" in refusal.detail  # noqa: PT017
            else:
                assert (position, parts[0].records) == (position, 2)


def test_an_export_s_invalid_record_gives_what_is_valid_and_leaves_no_package_clean(tmp_path):
    half = record("C-1", "c", "introduced 0", "fixed 1")
    half["affected"][0]["ranges"].append({"type": "ECOSYSTEM", "events": [{"introduced": "2"}, {"fixed": None}]})
    records = [
        record("A-1", "a", "introduced 0", "fixed 1", aliases=[None, "CVE-2030-1"], severity="HIGH", summary=[]),
        record("B-1", "b", "introduced 0", "fixes 1"),
        half,
        record("D-1", "d", affected={"versions": [0.5, "0.6"]}),
        record("E-1", "e", "fixed 1"),
        record("F-1", "f") | {"affected": [None, {"package": "f"}]},
        record("G-1", "g") | {"affected": {}},
        record(7, "h", "introduced 0", "fixed 1"),
    ]
    (tmp_path / "export").write_bytes(zipped(*records))
    with SourceReader("source", tmp_path, lambda *_: None, complete=False) as reader:
        reader.read("PyPI/all.zip", tmp_path / "export")
        [part] = reader.parts()
    assert part.covers == ["PyPI"]
    assert all(text in reader.notes()[-1] for text in ("7 invalid records", "B-1.json"))

    with Matcher([IndexFile("PyPI", part.file, False)]) as advisories:
        answers = {name: [advisories.assess(Dependency(PYPI, name, it)) for it in ("0.6", "3")] for name in "abcdeh"}
    assert {
        name: ["affected" if it.vulnerabilities else "unchecked" if it.unchecked else "clean" for it in pair]
        for name, pair in answers.items()
    } == {
        **{name: ["affected", "clean"] for name in "ah"},
        **{name: ["unchecked", "unchecked"] for name in "be"},
        **{name: ["affected", "unchecked"] for name in "cd"},
    }
    assert answers["a"][0].vulnerabilities[0].aliases == ["CVE-2030-1"]


def test_one_invalid_record_refuses_any_other_source_by_name(tmp_path):
    for bad in (record("B-1", "b", "fixes 1"), {"affected": []}, record("B-1", "b") | {"affected": {}}):
        with pytest.raises(Refused, match=r"bad\.json is not a valid OSV record"):
            read(tmp_path, {"good.zip": zipped(record("A-1", "a")), "bad.json": json.dumps(bad).encode()})


def test_a_zip_past_a_limit_is_refused(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "bomb", "w", zipfile.ZIP_DEFLATED) as bomb:
        bomb.writestr("A-1.json", b" " * (osv_files.MAX_RECORD_BYTES + 1))
    with pytest.raises(Refused, match="limit of 16 MiB for a record"):
        read(tmp_path, {"bomb.zip": (tmp_path / "bomb").read_bytes()})
    many = zipped(*(record(f"A-{number}", "a") for number in range(100)))
    for module, limit in ((osv_files, "MAX_UNPACKED_BYTES"), (archive_guards, "MAX_DIRECTORY_BYTES")):
        with monkeypatch.context() as patch, pytest.raises(Refused, match="than the limit"):  # noqa: PT012
            patch.setattr(module, limit, 2000)
            read(tmp_path, {"many.zip": many})


def test_the_public_advisories_give_what_they_list(matcher, samples):
    advisories = matcher(*(samples / "advisories").glob("*/all.zip"))
    with zipfile.ZipFile(samples / "advisories/PyPI/all.zip") as export:
        records = [json.loads(export.read(name)) for name in export.namelist()]
    listing = [
        each["id"]
        for each in records
        for entry in each["affected"]
        if entry["package"]["name"] == "django" and "3.2.1" in entry.get("versions", [])
    ]
    django = {each.id: each.fixed for each in found(advisories, "3.2.1", "Django")}
    assert (len(django), sorted(django)) == (24, sorted(listing))
    assert (django["PYSEC-2021-8"], django["PYSEC-2024-47"]) == ("3.2.2", "3.2.25")
    assert all(fixed.startswith("3.2.") for fixed in django.values())

    text = found(advisories, "v0.3.3-0.20200101000000-abcdef012345", "golang.org/x/text", GO)
    assert (text[0].id, text[0].fixed, text[0].severity) == ("GO-2020-0015", "0.3.3", "high")
    [smallvec] = found(advisories, "1.6.0", "smallvec", CRATES)
    assert (smallvec.severity, smallvec.fixed, "RUSTSEC-2021-0003" in smallvec.aliases) == ("critical", "1.6.1", True)


@pytest.mark.parametrize(("end", "affected"), [("< 2.0", ["1.0"]), ("<= 2.0", ["1.0", "2.0"])])
def test_an_open_range_ends_at_the_last_known_affected_version_and_has_no_fix(matcher, end, affected):
    stated = {"database_specific": {"last_known_affected_version_range": end}}
    known = matcher([record("A", "a", "introduced 1.0", affected=stated)])
    fixes = {version: each.fixed for version in ("0.9", "1.0", "2.0", "2.1") for each in found(known, version)}
    assert fixes == dict.fromkeys(affected)


def test_a_record_that_is_left_out_is_named_with_its_file_and_the_unknown_word(tmp_path):
    misspelt = zipped(record("OURS-1", "a", ecosystem="Pypi"))
    named = 'OURS-1 in ours.zip: OURS-1.json (the ecosystem "Pypi" is not known)'
    with pytest.raises(Refused) as refusal:
        read(tmp_path, {"ours.zip": misspelt})
    assert named in refusal.value.detail
    with SourceReader("source", tmp_path, lambda *_: None, complete=False) as reader:
        reader.read("ours.zip", tmp_path / "file")
        assert reader.notes() == [f"source: left out all or part of 1 record: {named}."]
