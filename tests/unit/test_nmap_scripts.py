"""What Nmap's scripts print when they find a flaw, find none, or cannot test."""

import re
from pathlib import Path
from xml.sax.saxutils import quoteattr

import pytest

from sirius_tasks.scanner.formats.nmap_scripts import rows_for
from tests.support.scanner import read_reports

SCRIPTS = Path("/usr/share/nmap/scripts")
END = '<runstats><finished exit="success"/><hosts up="1" total="1"/></runstats></nmaprun>\n'


def script(name, output, inside=""):
    return f'<script id="{name}" output={quoteattr(output)}>{inside}</script>'


def report(on_port="", on_host="", before=""):
    port = f'<port protocol="tcp" portid="80"><state state="open"/>{on_port}</port>'
    host = f'<host><address addr="192.0.2.1"/><ports>{port}</ports><hostscript>{on_host}</hostscript></host>'
    return f'<?xml version="1.0"?>\n<nmaprun scanner="nmap">{before}{host}{END}'


def flaws(sealed):
    return [(each.rule, each.severity) for each in sealed.findings if each.severity != "info"]


@pytest.mark.parametrize(
    ("name", "output", "severity"),
    [
        ("irc-unrealircd-backdoor", "Looks like trojaned version of unrealircd. See ...", "high"),
        ("http-sql-injection", "\n  Possible sqli for queries:\n    /page?id=1", "high"),
        ("http-iis-webdav-vuln", "WebDAV is ENABLED. Vulnerable folders discovered: /a", "high"),
        ("http-git", "\n  192.0.2.1:80/.git/\n    Git repository found!", "high"),
        ("http-passwd", 'Directory traversal found.\nPayload: "../"', "high"),
        ("jdwp-exec", "\n  date output:\n  Sat Aug 11", "high"),
        ("ftp-brute", "\n  Accounts:\n    bob:hunter22 - Valid credentials", "high"),
        ("http-csrf", "Found the following possible CSRF vulnerabilities:", "medium"),
        ("http-trace", "TRACE is enabled", "low"),
        ("ssl-enum-ciphers", "warnings: 3DES vulnerable to SWEET32 attack\n  least strength: C", "low"),
        ("http-vuln-cve2015-1427", "Likely vulnerable. Command entered gave no output to print.", "high"),
        ("acme-check", "The target is vulnerable to a request smuggling", "high"),
        ("acme-vuln", "\n  VULNERABLE:\n  A flaw\n    State: VULNERABLE\n    Risk factor: Medium", "medium"),
        (
            "acme-vuln",
            "\n  A flaw\n    State: LIKELY VULNERABLE\n    Risk factor: High  CVSSv2: 10.0 (HIGH)",
            "critical",
        ),
    ],
)
def test_a_flaw_in_a_scripts_own_words_is_a_finding(name, output, severity):
    sealed = read_reports(report(script(name, output)))
    assert (flaws(sealed), sealed.manifest.complete) == ([(name, severity)], True)
    assert "hunter22" not in sealed.text


@pytest.mark.parametrize(
    ("name", "output"),
    [
        ("http-csrf", "Couldn't find any CSRF vulnerabilities."),
        ("http-malware-host", "Host appears to be clean"),
        ("http-iis-webdav-vuln", "WebDAV is ENABLED. Folder is NOT vulnerable: /a"),
        ("http-iis-webdav-vuln", "\n  ERROR: This web server is not supported."),
        ("http-litespeed-sourcecode-download", "This web server might not be vulnerable"),
        ("http-wordpress-users", "[Error] Wordpress installation was not found. We couldn't find wp-login.php"),
        ("http-fileupload-exploiter", "\n    Couldn't find a file-type field."),
        ("http-title", "DAMN VULNERABLE Web App"),
        ("ftp-brute", "\n  Accounts: No valid accounts found"),
        ("smb-vuln-ms10-054", "false"),
        ("acme-vuln", "The server does not appear to be vulnerable"),
        ("acme-vuln", "vulnerable: false"),
        ("acme-vuln", "\n  NOT VULNERABLE:\n  A flaw\n    State: NOT VULNERABLE"),
        ("vulscan", "MITRE CVE - https://cve.example:\nNo findings\n"),
        ("http-methods", "ERROR: the answer was odd"),
    ],
)
def test_an_all_clear_is_neither_a_finding_nor_a_gap(name, output):
    sealed = read_reports(report(script(name, output)))
    assert (flaws(sealed), sealed.manifest.gaps) == ([], [])


@pytest.mark.parametrize(
    ("name", "output"),
    [
        ("http-title", "ERROR: Script execution failed (use -d to debug)"),
        ("ssl-ccs-injection", "No reply from server (TIMEOUT)"),
        ("samba-vuln-cve-2012-1182", "Could not negotiate a connection:SMB: Failed to receive bytes: ERROR"),
        ("irc-unrealircd-backdoor", "Server closed connection, possibly due to too many reconnects."),
        ("http-iis-webdav-vuln", "Could not determine vulnerability, since root folder is password protected"),
        ("jdwp-exec", "\n  ERROR: Failed to inject class"),
        ("acme-vuln", "\n  VULNERABLE:\n  A flaw\n    State: UNKNOWN (unable to test)"),
    ],
)
def test_a_script_that_could_not_test_is_a_gap(name, output):
    sealed = read_reports(report(script(name, output)))
    assert flaws(sealed) == []
    assert name in sealed.manifest.gaps[0]


@pytest.mark.parametrize(
    ("name", "output", "inside", "expected"),
    [
        (
            "vulners_enterprise",
            "",
            '<table key="x"><table><elem key="id">CVE-2030-0001</elem><elem key="cvss">9.8</elem></table></table>',
            [("CVE-2030-0001", "critical")],
        ),
        ("freevulnsearch", "\n  CVE-2030-0001\tHigh\t7.8\thttps://x.example", "", [("CVE-2030-0001", "high")]),
        ("cvescannerv2", "\n\tCVE-2030-0001   \t4.3  \t9.1  \tNo\tNo", "", [("CVE-2030-0001", "critical")]),
        ("vulscan", "[17] SSH flaw\n[CVE-2030-0001] 9.1 is vulnerable to it", "", [("CVE-2030-0001", "medium")]),
        ("vulscan", "osvdb.csv:\n[2440] An overflow\n", "", [("2440", "medium")]),
        (
            "acme",
            "\n  A flaw\n    State: VULNERABLE\n    Risk factor: Low\n",
            '<table key="CVE-2030-0001"><elem key="title">A flaw</elem><elem key="state">VULNERABLE</elem></table>',
            [("CVE-2030-0001", "low")],
        ),
    ],
)
def test_lists_of_vulnerabilities_are_recognised_by_their_shape(name, output, inside, expected):
    assert flaws(read_reports(report(script(name, output, inside)))) == expected


def test_a_host_scripts_flaw_does_not_share_the_fingerprint_of_its_all_clear():
    clear, flawed = (read_reports(report(on_host=script("acme", it))) for it in ("NOT VULNERABLE", "VULNERABLE"))
    assert flawed.findings[0].severity == "high"
    assert flawed.findings[0].fingerprint not in [each.fingerprint for each in clear.findings]


def test_a_target_that_was_not_resolved_is_a_gap():
    skipped = '<target specification="typo.invalid" status="skipped" reason="invalid"/>'
    assert "typo.invalid" in read_reports(report(before=skipped)).manifest.gaps[0]


def test_an_interrupted_run_is_a_gap_although_another_was_appended():
    sealed = read_reports(report().removesuffix(END) + "\n" + report().replace("192.0.2.1", "192.0.2.2"))
    assert len(sealed.findings) == 2
    assert "breaks off at line 3" in sealed.manifest.gaps[0]


@pytest.mark.skipif(not SCRIPTS.is_dir(), reason="Nmap is not installed")
def test_every_script_that_nmap_ships_for_flaws_is_understood():
    entries = re.findall(
        r'"([\w.-]+)\.nse", categories = \{[^}]*"(?:vuln|exploit|malware)"', (SCRIPTS / "script.db").read_text()
    )
    assert len(entries) > 100
    by_shape = re.compile(r'vulns\.Report:new|"[^"\n]*VULNERABLE|vulners\.com')
    unknown = [it for it in entries if not rows_for(it) and not by_shape.search((SCRIPTS / f"{it}.nse").read_text())]
    assert unknown == []
