"""Our verdict on a script, against Nmap's own. `--script-help` loads a script and scans nothing."""

import re
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sirius_tasks.catalog.errors import BadFile
from sirius_tasks.catalog.nse.encoding import script_text
from sirius_tasks.catalog.nse.parsing import parse_script
from tests.support.catalog import CASES, NMAP_SCRIPTS, needs_nmap

pytestmark = needs_nmap

FIELDS = {
    "categories": '{"safe", "discovery"}',
    "dependencies": '{"banner"}',
    "portrule": "function(host, port) return port.number == 80 end",
    "action": "function(host)\n  for i = 1, 3 do\n    if i ~= 2 then break end\n  end\n  return 'x' .. [[y]]\nend",
}
LITERALS = [
    '"safe"',
    "7",
    "true",
    "false",
    "nil",
    "{}",
    '{"a", 7}',
    '{"a", {}}',
    "{safe}",
    "{nil, 7}",
    "(function() end)",
]
# Nmap's complaints about a script's text, and not about what happens when it runs.
CERTAIN = re.compile(r"near |inside a loop|visible label|missing required|improper type|must be a func|non-string")


def source(**changed):
    return 'description = "Hello"\n' + "".join(
        f"{name} = {value}\n" for name, value in (FIELDS | changed).items() if value
    )


def our_fault(text):
    try:
        parse_script(script_text(text.encode(errors="surrogateescape")))
    except BadFile as fault:
        return fault
    return None


@pytest.fixture(scope="module")
def nmap_fault(tmp_path_factory):
    file = tmp_path_factory.mktemp("nmap") / "case.nse"

    def load(text):
        file.write_text(text, errors="surrogateescape")
        done = subprocess.run(["nmap", "--script-help", file], capture_output=True, timeout=60)
        return (done.stdout + done.stderr).decode(errors="replace") if done.returncode else None

    return load


@pytest.mark.parametrize(
    ("name", "line", "cause"),
    [
        ("break-outside", 6, "not inside a loop"),
        ("categories-text", 3, "categories is a string value"),
        ("no-action", 4, "needs an action function"),
        ("shebang", 1, "remove the first line"),
        ("smart", 6, "typographic quote"),
    ],
)
def test_each_known_case_is_rejected_with_line_and_cause(nmap_fault, name, line, cause):
    text = (CASES / "scripts" / f"{name}.nse").read_text()
    assert nmap_fault(text)
    assert cause in our_fault(text).reason
    assert our_fault(text).line == line


def test_all_of_nmaps_own_scripts_are_accepted():
    files = sorted(NMAP_SCRIPTS.glob("*.nse"))
    assert len(files) > 500
    assert [file.name for file in files if our_fault(file.read_text())] == []


@pytest.mark.parametrize(
    "text",
    [
        source().replace("action", "local action"),
        "local action\n" + source(),
        source(action=None) + "local function action() end\n",
        source(action=None) + "function helper(action) action = 1 end\ndo local action = 1; action = 2 end\n",
        source(action=None) + "-- action = print\nAction = print\nt = {action = print}\nt.action = print\n",
        source(portrule=None),
        source(hostrule="true"),
        source() + "action = nil\n",
        source() + "-- the end",
        source() + "goto nowhere\n",
        source() + "local a <const> = 1\n",
        source() + "a = '\\q'\n",
        source() + "end\n",
        source(action=None) + "function action() end\nfunction categories() end\n",
        source(action=None) + "action, x = print, 1\n",
        source(action=None) + "x, action = (function() return 1, print end)()\n",
        source(action=None) + "if true then action = print else action = 7 end\n",
        source(action=None) + "local function set() action = print end\nset()\n",
        source(action=None) + "_ENV['act' .. 'ion'] = print\n",
        source(action=None) + "action = 7\naction = print\nlocal action = 7\naction = 8\n",
        source(categories=None, dependencies=None, hostrule="nil"),
        source(categories="{7}") + "categories[1] = 'safe'\n",
        source(categories="{SCRIPT_NAME, n = 7}"),
        source(categories="{safe}", dependencies="{safe}"),
        source() + "do return end\naction = 7\n",
        source() + "local a = 1 // 2 | 3\nreturn a",
        source() + "author = 'J\udcf6rg' -- \udca9 2009\nlicense = [[\udca7 1]]\n",
        source() + "author = \udc93Ann\udc94\n",
        source() + "author = '\\\udcf6'\n",
    ],
    ids=lambda text: ascii(text[-40:]),
)
def test_we_agree_with_nmap_on_unusual_scripts(nmap_fault, text):
    assert bool(our_fault(text)) == bool(nmap_fault(text)), our_fault(text) or nmap_fault(text)


few_or_many = pytest.mark.parametrize("examples", [12, pytest.param(100, marks=pytest.mark.more)])


@few_or_many
def test_we_reject_exactly_the_literal_fields_that_nmap_rejects(nmap_fault, examples):
    @settings(max_examples=examples)
    @given(
        changed=st.dictionaries(st.sampled_from([*FIELDS, "postrule"]), st.sampled_from([None, *LITERALS]), max_size=2)
    )
    def check(changed):
        text = source(**changed)
        assert bool(our_fault(text)) == bool(nmap_fault(text)), text

    check()


@few_or_many
def test_we_never_reject_what_nmap_loads_and_always_what_it_cannot_compile(nmap_fault, examples):
    @settings(max_examples=examples)
    @given(data=st.data())
    def check(data):
        tokens = re.findall(r"\w+|\s+|.", source())
        at = data.draw(st.integers(0, len(tokens) - 1))
        noise = st.sampled_from(
            ["", "end", "local ", "--", "[[", '"', "!", "“", "#", ",", "}", " break ", " return ", "\n"]
        )
        tokens[at : at + data.draw(st.integers(0, 2))] = [data.draw(noise)]
        ours, theirs = our_fault(text := "".join(tokens)), nmap_fault(text)
        assert not ours if theirs is None else ours or not CERTAIN.search(theirs), (text, ours, theirs)

    check()
