import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import asdict

from sirius_tasks.core.redaction import MARK, redact, redact_all, redact_findings, redact_structure
from sirius_tasks.schemas.scanner_finding import Finding, Location
from tests.support.scanner import github_token, read_reports, result, sarif

VALUE = "Zq81" + "vLm4Tx"
TOKENS = [
    github_token(1),
    "AKIA" + "Q7ZJ3M5TX2LBN4WC",
    "xox" + "b-1234567890-abcdefghijkl",
    "sk_" + "live_" + "a1B2" * 6,
    "AIza" + "a1B2c" * 7,
    "glpat" + "-" + "a1B2" * 5,
    "sirius_" + "a1" * 32,
    "eyJ" + "hbGciOiJIUzI1NiJ9.eyJ" + "zdWIiOiIxMjM0In0.c2lnbmF0dXJl",
]
SETTINGS = [
    *("postgresql://bob:{}@db/x", "redis://:{}@db", "amqp://bob:p@{}@mq/", "https://bob:a/{}@host/"),
    *('password = "{}"', "db_passwd='a b {}'", 'SECRET_KEY = b"{}"', 'secret = """a\n{}"""', "token = `{}`"),
    *('{{"apiKey": "{}"}}', '{{\\"password\\": \\"{}\\"}}', 'conf["token"] = "{}"', "'pwd' => '{}'", 'pwd := "{}"'),
    *('password: str = "{}"', 'if password == "{}":', 'password = "a\\"{}"', 'password = "{}'),
    *("PASSWORD={}", "export AWS_SECRET_ACCESS_KEY={}", "Server=x;Pwd={};", "password: {}", "  token: {} # ours"),
    *("password=true-{}", "password=ab({}", "--password {}", "--token=a-{}", "--password x-{}", "http -u bob:{} x"),
    *("Authorization: Bearer {}", '"Authorization": "Basic {}"', "https://x/?a=1&token={}", "https://x/?sig={}"),
    *("<password>{}</password>", 'os.getenv("DB_PASSWORD", "{}")', 'user.setPassword("{}")'),
    *('dbPass = "{}"', 'pw = "{}"', 'passwordForAdmin = "{}"', 'char password[32] = "{}";', "API key: {}"),
    *('var password string = "{}"', 'password <- "{}"', 'password = @"{}"', 'password.equals("{}")', "password:{}"),
    *('password =\n  "{}"', 'password = (\n  "{}")', 'password = new String("{}");', "password: |\n  {}\nnext: 1"),
    *('#define DB_PASSWORD "{}"', "ENV DB_PASSWORD {}", 'define("DB_PASSWORD", "{}");', "bob:{}@tcp(db:3306)/x"),
    *('<add key="Password" value="{}"/>', '"name": "DB_PASSWORD", "value": "{}"', "name: DB_PASSWORD\n  value: {}"),
    *("IDENTIFIED BY '{}'", "WITH PASSWORD '{}'", "sshpass -p {} ssh x", "mysqldump -u root -p{} db"),
    *('get(url, auth=("bob", "{}"))', 'HTTPBasicAuth(user, "{}")', 'ftp.login("bob", "{}")', '"Cookie": "a=1; id={}"'),
    "-----BEGIN RSA PRIVATE" + " KEY-----\nProc-Type: 4\n{}\n-----END RSA PRIVATE KEY-----",
    "-----BEGIN PRIVATE" + " KEY-----\\n{}",
]
PIECES = [
    *TOKENS[:2],
    MARK,
    "password",
    "token",
    "value",
    "|",
    "mysql -p",
    "ENV ",
    "://",
    "-----BEGIN PRIVATE" + " KEY-----",
    *"=:@/\"' \n\\([é\0\ud800x1",
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)


@pytest.mark.parametrize("setting", SETTINGS)
def test_a_value_goes_however_it_is_assigned(setting):
    clean = redact("before " + setting.format(VALUE))
    assert VALUE not in clean
    assert clean.startswith("before ")
    assert MARK in clean


@pytest.mark.parametrize(
    "text",
    [
        "token: Missing data for required field.",
        "secret: must have 16 characters",
        "tokens.py:12: unused import",
        "tiktoken==0.5.1",
        "cpe:2.3:a:auth0:jsonwebtoken:9.0.0",
        "http://localhost:8080/a@b",
        "git@github.com:acme/app.git",
        'password = os.environ["PASSWORD"]',
        "password = get_password(user)",
        "token: ${{ secrets.TOKEN }}",
        "id-token: write is overly broad at the workflow level",
        "def login(password: str, token=None):",
        'password = ""',
        'tokenizer = "bert"',
        'bypass = "yes"',
        "/etc/passwd:12",
        "name: DB_PASSWORD\n  valueFrom:",
        "mysql -u root -p < dump.sql",
        "ENV TOKEN $BUILD_TOKEN",
        "The token: placeholder, see SEC-1234",
        "The password: made-up, only for the tests",
        "This secret: rotated on Monday",
        "api_key = settings.API_KEY",
        "It is password = self.password, which comes from the vault",
        "connect(user=user, password=db_password)",
        "token = GITHUB_TOKEN.",
        "DB_PASSWORD=<your password>",
    ],
)
def test_text_without_a_secret_stays(text):
    assert redact(text) == text


@given(st.text(), st.sampled_from(TOKENS), st.text())
def test_a_token_goes_whatever_surrounds_it(before, token, after):
    assert token not in redact(f"{before} {token} {after}")


@pytest.mark.parametrize(
    "text",
    [
        *("password: sunshine", "{password: sunshine, user: bob}", "password=sunshine, user=bob", "pwd = sun.shine"),
        *("password: sunshine for bob", "token: placeholder, password: sunshine", "password=example-sunshine"),
        *("password=SUNSHINE", "password=sunshine_secret", "password=self.sunshine1", "token: write-sunshine"),
    ],
)
def test_a_password_that_is_a_word_still_goes(text):
    assert "shine" not in redact(text).lower()


def test_both_halves_of_an_aws_key_go():
    assert redact(f'client("{TOKENS[1]}", "{VALUE * 4}")') == f'client("{MARK}", "{MARK}")'


@settings(max_examples=1000)
@given(TEXTS)
def test_redacted_text_is_storable_and_stays_as_it_is(text):
    clean = redact(text)
    assert b"\0" not in clean.encode()
    assert redact(clean) == clean


@settings(max_examples=500)
@given(st.lists(TEXTS | TEXTS.map(lambda text: text.replace("\0", "").replace("\ud800", "")), max_size=4))
def test_redacting_in_bulk_gives_the_same_as_one_by_one(texts):
    assert redact_all(texts) == {text: redact(text) for text in texts if redact(text) != text}


@pytest.mark.parametrize(
    "piece", ["password", 'token="', "token=a(", "://a:", "pwd: a ", "-----BEGIN ", "<token>", "'"]
)
def test_a_megabyte_of_near_misses_is_got_through(piece):
    assert TOKENS[0] not in redact(piece * (2**20 // len(piece)) + TOKENS[0])


def test_values_under_sensitive_keys_go_at_any_depth():
    document = {
        "a": [{"Password": 1234, "client_secret": {"v": VALUE}, "secret": True, "url": f"x://u:{VALUE}@h"}],
        "properties": [{"name": "env:API_KEY", "value": VALUE}, {"name": "size", "value": "3"}],
    }
    assert redact_structure(document) == {
        "a": [{"Password": MARK, "client_secret": MARK, "secret": True, "url": f"x://u:{MARK}@h"}],
        "properties": [{"name": "env:API_KEY", "value": MARK}, {"name": "size", "value": "3"}],
    }


def test_every_text_of_a_finding_is_redacted_again():
    finding, untouched = read_reports(sarif([result(), result(line=2)])).findings
    texts = ("tool", "rule", "severity_source", "path", "message", "snippet", "help", "help_url")
    for name in texts:
        setattr(finding, name, f"{name} {TOKENS[0]}")
    finding.cwe, finding.cve = [TOKENS[1]], ["a\0"]
    redact_findings([finding, untouched])
    assert [getattr(finding, name) for name in texts] == [f"{name} {MARK}" for name in texts]
    assert (finding.cwe, finding.cve, untouched.message) == ([MARK], ["a\ufffd"], "Something is wrong")


def test_a_field_that_is_added_to_findings_is_redacted_too():
    class Later(Finding, kw_only=True, gc=False):
        advice: str | None
        steps: list[Location]

    [finding] = read_reports(sarif([result()])).findings
    later = Later(**asdict(finding), advice=TOKENS[0], steps=[Location(TOKENS[1], 1, None, None)])
    redact_findings([later])
    assert (later.advice, later.steps[0].path) == (MARK, MARK)


@pytest.mark.parametrize(
    "code",
    [
        "password = md5(password.encode())",
        "password = hashlib.pbkdf2_hmac(name, password, salt, 100000)",
        'password = sha1(text.encode("utf-8")).hexdigest()',
        'token = request.args.get("token")',
        "secret = user_input",
        'token = os.environ["TOKEN"] + suffix',
        "connect(password=chosen, user=name)",
        "$password = md5($_POST['pw']);",
        "const options = { token: b64decode(raw) };",
    ],
)
def test_identifiers_stay_in_source_code(code):
    assert redact(code, code=True) == code


@pytest.mark.parametrize(
    "code",
    [
        'password = md5("{}")',
        "password = hashlib.md5(salt + b'{}').hexdigest()",
        'token := decrypt(\n  key,\n  "{}",\n)',
        'secret = os.getenv("SECRET", "{}")',
        'run("login password={} now")',
        "run(x)  # password = {}",
        'password = {}\n"""\nrun(x)',
        "DB_PASSWORD={}",
        "  password: {}",
    ],
)
@pytest.mark.parametrize("value", ["sunshine", VALUE])
def test_literals_go_in_source_code(code, value):
    redacted = redact(code.format(value), code=True)
    assert redacted == code.format(MARK) == redact(redacted, code=True)


def test_a_word_without_quotes_is_a_value_in_other_files():
    findings = read_reports(sarif([result(path=path) for path in ("a.ini", "a.py", "a.sh")])).findings
    for finding in findings:
        finding.snippet = "password = sunshine"
    redact_findings(findings)
    assert ["sunshine" in finding.snippet for finding in findings] == [False, True, False]


@pytest.mark.parametrize("text", ["password: write", "api_token=write", "token: write", "--password write"])
def test_write_is_kept_only_as_the_permission_id_token(text):
    assert "write" not in redact(text)


FORK_BESIDE_A_SEARCH = """
import os, random, signal, threading
from sirius_tasks.core.redaction import redact

def search():
    redact(f"{random.randbytes(300).decode('latin-1')} password={random.random()}")

def search_forever():
    while True:
        search()

search()
threading.Thread(target=search_forever, daemon=True).start()
for _ in range(10):
    if not (pid := os.fork()):
        signal.alarm(30)
        search()
        os._exit(0)
    if os.waitpid(pid, 0)[1]:
        os._exit(1)
os._exit(0)
"""


def test_a_process_that_is_forked_while_another_thread_redacts_can_redact():
    assert subprocess.run([sys.executable, "-c", FORK_BESIDE_A_SEARCH]).returncode == 0
