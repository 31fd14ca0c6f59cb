from hypothesis import given
from hypothesis import strategies as st

from tests.support.scanner import github_token, read_reports, result, sarif


def prints(*results, name="lint", **request):
    return [each.fingerprint for each in read_reports(sarif(list(results), name=name), **request).findings]


RESULTS = [result(rule, line=line, snippet=code) for rule in "AB" for code in ("x()", None) for line in (1, 1, 5)]


@given(st.permutations(RESULTS))
def test_order_does_not_matter_and_repeats_stay_apart(results):
    assert read_reports(sarif(results)).findings == read_reports(sarif(RESULTS)).findings
    assert len(set(prints(*results))) == len(RESULTS)


def test_moved_and_reindented_code_keeps_its_fingerprint():
    assert prints(result(line=3, snippet="f(a,\n  b)")) == prints(result(line=90, snippet="\tf(a,\r\n\t\tb)\r\n"))


def test_a_checkout_elsewhere_keeps_the_fingerprint_even_where_the_message_names_it():
    def at(root, line):
        return prints(result(path=f"file://{root}/app.py", line=line, message=f"{root}/app.py:{line}:2 on line {line}"))

    assert at("/home/a/src", 1) == at("/ci/build/77/src", 20)


def test_each_part_of_the_identity_changes_the_fingerprint():
    def hashed(text):
        return result(partialFingerprints={"primaryLocationLineHash": text})

    found = [
        *prints(result(snippet="f(a)")),
        *prints(result(snippet="f(b)")),
        *prints(result("R2", snippet="f(a)")),
        *prints(result(path="lib/app.py", snippet="f(a)")),
        *prints(result(snippet="f(a)"), name="other"),
        *prints(result(snippet="f(a)"), salt="another-project-salt"),
        *prints(result(message="one", snippet="requires login")),
        *prints(result(message="two", snippet="requires login")),
        *prints(hashed("aa:1")),
        *prints(hashed("bb:1")),
    ]
    assert len(set(found)) == 10


def test_only_the_flagged_lines_of_a_context_count():
    def within(text):
        flagged = result(line=11)
        flagged["locations"][0]["physicalLocation"]["contextRegion"] = {"startLine": 10, "snippet": {"text": text}}
        return prints(flagged)

    assert within("a\nb\nc") == within("x\nb\ny") != within("a\nx\nc")


def test_a_live_key_does_not_match_the_dummy_that_it_replaced():
    dummy, live = (read_reports(sarif([result(snippet=github_token(n))], name="Gitleaks")).findings[0] for n in (1, 2))
    assert dummy.snippet == live.snippet
    assert dummy.fingerprint != live.fingerprint
