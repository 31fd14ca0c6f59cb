"""Reading templates and scripts, as people save them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lupa import lua53

from sirius_tasks.catalog.errors import BadFile
from sirius_tasks.catalog.nse.encoding import script_text
from sirius_tasks.catalog.nse.parsing import parse_script
from sirius_tasks.catalog.nse.syntax_tree import unix_newlines
from sirius_tasks.catalog.sources.files import write_scripts
from sirius_tasks.catalog.templates.parsing import parse_template
from tests.support.catalog import script, template

CLEAN = template("SSH-1", "1.10", name="Équipe").decode()
REQUIRED = b"action = print\nprerule = print\n"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30))


def fault(read, content):
    with pytest.raises(BadFile) as caught:
        read(content)
    return caught.value


def read_script(content):
    return parse_script(script_text(content))


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("high", "HIGH").replace("linux", "Linux").encode(),
        f"---\n{CLEAN}---\n".encode(),
        CLEAN.replace("info:\n", "").replace("  name", "name").replace("  sev", "sev").replace("  ver", "ver").encode(),
        ("base: &base {severity: high, name: x}\n" + CLEAN.replace("severity: high", "<<: *base")).encode(),
    ],
)
def test_a_template_reads_the_same_however_it_was_saved(saved):
    read = parse_template(saved)
    assert read == parse_template(CLEAN.encode())
    assert (read.id, read.name, read.version, read.severity) == ("SSH-1", "Équipe", "1.10", "high")


def test_defaults_platforms_and_vulnerability_ids():
    def read(info, steps):
        return parse_template(
            f"id: 007\ninfo: {{name: n, severity: info, {info}}}\ndetection: {{steps: {steps}}}".encode()
        )

    plain = read("cve: [CVE-1], vulnerability_id: CWE-79", "[{type: a}]")
    assert (plain.id, plain.version, plain.vulnerability_ids) == ("007", "1.0.0", ["CVE-1"])
    assert plain.platforms == ["linux", "windows", "darwin"]
    steps = "[{type: a, platforms: [darwin], weight: 0}, {type: b, platforms: [linux, darwin]}]"
    full = read("cve: [CVE-1], vulnerability_id: GHSA-2", steps)
    assert (full.vulnerability_ids, full.platforms, full.step_type) == (["CVE-1", "GHSA-2"], ["darwin", "linux"], "a")


@pytest.mark.parametrize(
    ("text", "line", "reason"),
    [
        ("", 1, "empty"),
        ("- a", 1, "must be a mapping"),
        (CLEAN.replace("  severity", "\tseverity"), 4, "not valid YAML: indent with spaces"),
        (CLEAN.replace("  name: Équipe\n", ""), 3, "info.name is missing"),
        (CLEAN.replace("high", "hgih"), 4, 'severity "hgih" is not one of info, low, medium, high, critical'),
        (CLEAN.replace("type: file_content", "name: x"), 8, "detection.steps[0].type is missing"),
        (CLEAN.partition("\n    -")[0], 7, "one or more steps"),
        (CLEAN + "  logic: most\n", 10, "not one of all, any"),
        (CLEAN + "      weight: 1.5\n", 10, "from 0 to 1"),
        (CLEAN + "      weight: nan\n", 10, "from 0 to 1"),
        (CLEAN + "id: again\n", 10, "appears twice"),
        (CLEAN + "---\nid: second\n", 11, "second YAML document"),
        (CLEAN + "x: !!python/name:os.getcwd\n", 10, "not supported"),
        (CLEAN + "x: &loop [*loop]\n", 10, "alias"),
        (CLEAN + BOMB, 15, "alias expanded"),
        (CLEAN + "x: " + "[" * 60, 10, "50 levels"),
        (CLEAN + "x: " + "[" * 500_000, 10, "nest"),
        (CLEAN + "#" * (1 << 20), None, "1 MB"),
        *(
            (CLEAN.replace("SSH-1", unsafe), 1, "safe file name")
            for unsafe in ("../x", "a/b", "a\\b", ".x", "a b", '"a\\n"', "NUL", "com1.x", "x" * 201, "a:b")
        ),
        (CLEAN.replace("SSH-1", "x.YAML"), 1, "a .yaml ending"),
    ],
    ids=lambda value: repr(value)[-30:],
)
def test_a_bad_template_is_rejected_with_line_and_reason(text, line, reason):
    found = fault(parse_template, text.encode())
    assert reason in found.reason
    assert found.line == line


def test_another_encoding_is_named_as_the_cause():
    assert "save it as UTF-8" in fault(parse_template, CLEAN.encode("cp1252")).reason
    assert "save it as UTF-8" in fault(read_script, script("x").decode().encode("utf-16")).reason


LUA_BYTES = st.lists(st.sampled_from([*(bytes([b]) for b in b"\xf6\x80\xff1 \"'\\\r\n[]-"), "é".encode()])).map(
    b"".join
)


@given(long=LUA_BYTES, short=LUA_BYTES)
def test_a_script_that_is_not_utf8_is_stored_as_text_that_compiles_to_the_same_program(long, short):
    short = short.translate(None, b'"\\\r\n')
    content = b'a = [=[%b]=] --[==[%b]==]\nprint[=[%b]=] -- \xe9%b\nb = "%b"\n' % (long, long, long, short, short)
    compiled = lua53.LuaRuntime(encoding=None).eval(b"function(text) return string.dump(assert(load(text)), true) end")
    stored = script_text(content).encode()
    assert compiled(stored) == compiled(content)
    assert stored.count(b"\n") == unix_newlines(content).count(b"\n")


def test_an_exported_script_has_no_bom_which_would_stop_nmap(tmp_path):
    write_scripts(tmp_path, {"a": "\ufeff" + script("x").decode()})
    assert (tmp_path / "a.nse").read_bytes() == script("x")


def test_only_a_scripts_top_level_globals_describe_it():
    meta = read_script(
        rb"""
        local team = "T\195\169am"
        author, categories = {team, 'B\x41\u{e9}\'' }, {"safe"; [[vuln]]}
        description = [==[
One ]] two]==] .. os.getenv("HOME") .. -- a comment
            ("\n\z   three")
        local description = "local"
        action = function() description = "nested" end
        prerule = action
        """
    )
    assert (meta.author, meta.tags, meta.description) == ("Téam, BAé'", ["safe", "vuln"], "One ]] two\nthree")
    assert read_script(REQUIRED + b"author = compute()\ncategories = {'safe'}").tags == ["safe"]


@pytest.mark.parametrize(
    ("lua", "description"),
    [
        (b'open = "--[["\ndescription = open .. [[ "it\'s" != ]] -- isn\'t', '--[[ "it\'s" != '),
        (b"description = 'a\0b' --[=[ ]] ' ]=]", "a\0b"),
        (b'description = string.format("Asks %s.", x) .. (" Waits %d s."):format(y)', "Asks %s. Waits %d s."),
    ],
)
def test_unusual_but_valid_lua_is_read(lua, description):
    assert read_script(lua + b"\n" + REQUIRED).description == description


@pytest.mark.parametrize("lua", [b"if a != b then end", b'a = "left open\nb = c"', b"a = " + b"[[" * 400_000], ids=len)
def test_what_nmap_could_not_load_is_rejected(lua):
    found = fault(read_script, script("x") + lua)
    assert (found.reason.partition(":")[0], found.line) == ("not valid Lua", 6)


def test_a_script_reads_the_same_with_a_bom_or_crlf():
    clean = script("\nOne\nTwo")
    assert read_script(b"\xef\xbb\xbf" + clean.replace(b"\n", b"\r\n")) == read_script(clean)
    assert read_script(clean).description == "One\nTwo"


def test_broken_lua_is_rejected_and_costs_bounded_work():
    assert fault(read_script, script("x") + b"if then\n").line == 6
    assert fault(read_script, b"function a( " * 80_000).reason.startswith("not valid Lua")
    assert len(read_script(REQUIRED + b'a = "xx"\n' + b"a = a .. a\n" * 100 + b"description = a").description) <= 8192


@pytest.mark.parametrize(("read", "clean"), [(parse_template, CLEAN.encode()), (read_script, script("x"))])
@given(data=st.data())
def test_a_damaged_file_is_read_or_rejected_and_nothing_else(read, clean, data):
    at = data.draw(st.integers(0, len(clean)))
    noise = data.draw(st.binary(max_size=4) | st.text("[]{}&*!:,-\"'\\\n=.<", max_size=6).map(str.encode))
    try:
        assert read(clean[:at] + noise + clean[at + data.draw(st.integers(0, 20)) :])
    except BadFile as rejection:
        assert rejection.reason  # noqa: PT017
