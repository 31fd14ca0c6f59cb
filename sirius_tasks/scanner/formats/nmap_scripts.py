"""The Nmap scripts that report a flaw in words of their own, and how scripts say that they could not test.

Scripts that use Nmap's `vulns` library, list CVEs or print VULNERABLE need no row here: nmap_flaws.py recognises
their output by its shape. The rows cover the rest of Nmap's categories vuln, exploit and malware.
"""

import re
from typing import NamedTuple

from sirius_tasks.schemas.evidence_enums import Severity


class KnownScript(NamedTuple):
    names: str  # a regular expression for the script's whole name
    output: str  # a regular expression that its output contains only if it found the flaw
    severity: Severity
    title: str


# For a script that prints nothing but an error unless it found the flaw.
_ANY = r"\A\s*+(?!ERROR|false\s*\Z)\S"

# The first row whose name and output both match counts.
KNOWN_SCRIPTS = tuple(
    KnownScript(names, output, Severity(severity), title)
    for names, output, severity, title in (
        ("auth-spoof", "Spoofed reply", "high", "The ident service spoofs its replies, as malware does"),
        ("broadcast-avahi-dos", r"seem down \(vulnerable\)", "high", "An empty packet stops Avahi (CVE-2011-1002)"),
        ("dns-update", "Successfully added", "high", "The DNS server accepts updates from anyone"),
        ("dns-zeustracker", "Date added", "high", "The host is listed as part of the Zeus botnet"),
        ("firewall-bypass", "vulnerable to bypass", "high", "The firewall can be bypassed"),
        ("ftp-proftpd-backdoor", "has been backdoored", "high", "ProFTPD has a backdoor"),
        ("http-adobe-coldfusion-apsa1301", "admin_cookie", "high", "ColdFusion gives away an administrator's cookie"),
        ("http-aspnet-debug", "DEBUG is enabled", "medium", "ASP.NET debugging is enabled"),
        ("http-awstatstotals-exec", "Output for '", "high", "AWStats Totals runs commands (CVE-2008-3922)"),
        ("http-axis2-dir-traversal", "credentials found|Directory Traversal", "high", "Axis2 has a path traversal"),
        ("http-barracuda-dir-traversal", "Users: |Vulnerable to", "high", "Barracuda has a path traversal"),
        ("http-coldfusion-subzero", "password_properties", "high", "ColdFusion gives away its password file"),
        ("http-cookie-flags", "flag not set", "low", "A session cookie lacks the httponly or secure flag"),
        ("http-csrf", "Found the following", "medium", "A form may lack protection against CSRF"),
        ("http-dombased-xss", "Found the following", "medium", "A page may have DOM-based XSS"),
        ("http-enum", r"(?<![Nn]ot )[Vv]ulnerab|CVE-\d", "medium", "A path of a vulnerable application exists"),
        ("http-fileupload-exploiter", "Successfully uploaded and executed", "high", "Uploaded files are executed"),
        ("http-git", "Git repository found", "high", "A Git repository is served"),
        ("http-google-malware", "Host is known for", "high", "The host is listed for malware or phishing"),
        ("http-iis-webdav-vuln", "is vulnerable:|Vulnerable folders", "high", "WebDAV skips login (CVE-2009-1535)"),
        ("http-internal-ip-disclosure", "Internal IP Leaked", "low", "The server discloses an internal address"),
        ("http-jsonp-detection", "endpoints were detected", "low", "The server has JSONP endpoints"),
        ("http-litespeed-sourcecode-download", "source code:", "high", "LiteSpeed serves source code (CVE-2010-2333)"),
        ("http-majordomo2-dir-traversal", "was found:", "high", "Majordomo2 has a path traversal (CVE-2011-0049)"),
        ("http-malware-host", "appears to be infected", "high", "The server appears to be infected"),
        ("http-passwd", "Directory traversal found", "high", "The server has a path traversal"),
        ("http-sql-injection", "Possible sqli", "high", "A page may have an SQL injection"),
        ("http-stored-xss", "Found the following", "high", "A page has stored XSS"),
        ("http-trace", "TRACE is enabled", "low", "The TRACE method is enabled"),
        ("http-virustotal", "Positives: [1-9]", "high", "Virus scanners flag the file"),
        (
            "http-vuln-cve2010-0738",
            "Vulnerable to|Authentication (bypass|was not required)",
            "high",
            "The JBoss console can be used without login (CVE-2010-0738)",
        ),
        ("http-wordpress-users", "Username found", "low", "WordPress discloses its user names"),
        ("irc-botnet-channels", r"(?m)^[ \t]*+#", "high", "The IRC server has channels that botnets use"),
        ("irc-unrealircd-backdoor", "trojaned version", "high", "UnrealIRCd has a backdoor"),
        ("jdwp-exec|jdwp-inject", _ANY, "high", "The Java debugger runs anyone's code"),
        ("netbus-auth-bypass", "Vulnerable|password is empty", "high", "The NetBus backdoor needs no password"),
        ("puppet-naivesigning", "Naive autosigning enabled!", "high", "The Puppet CA signs every request"),
        ("smb-webexec-exploit", "Asked WebExService|Vulnerable:", "high", "WebExService runs commands"),
        ("smtp-strangeport", "possible malware", "high", "A mail server on an unusual port may be malware"),
        ("ssl-cert-intaddr", _ANY, "low", "The certificate discloses an internal address"),
        ("ssl-known-key", "Found in ", "high", "The server's private key is public"),
        # These are in other categories, but what they find is a flaw all the same.
        (r"[\w-]+-brute", " - Valid credentials| => Login Success", "high", "A password was guessed"),
        ("http-default-accounts", r"(?m)^[ \t]*+\[.{1,200}\] at ", "high", "A default account works"),
        (r"[\w-]+-empty-password", "has empty password| => Login Success", "high", "An account has no password"),
        ("ssl-enum-ciphers", "least strength: [D-F]", "medium", "The server offers broken ciphers"),
        ("ssl-enum-ciphers", "least strength: C", "low", "The server offers weak ciphers"),
    )
)

# These print what the target sent. Words such as "vulnerable" in their output are not a verdict.
_QUOTES_THE_TARGET = re.compile(
    r"banner(-plus)?|fingerprint-strings|ssl-cert|[\w-]+-ls"
    r"|http-(title|headers|server-header|generator|comments-displayer|robots\.txt|grep|errors|sitemap-generator)"
)
_CHECKS_FOR_A_FLAW = re.compile(
    r"(?i)vul[ns]|cve|\bms\d\d-\d|backdoor|exploit|malware|bypass|traversal|inject|\b(rce|xss|sqli|lfi|exec|dos)\b|log4"
    r"|shell|bleed|poodle|drown|dh-params|libopie|slowloris|tamper|cipher-zero|cross-domain|frontpage|supermicro|avaya"
)
_CRASHED = "ERROR: Script execution failed"
_COULD_NOT_TEST = re.compile(
    r"(?im)^[ \t]*+(?:ERROR\b|\[Error\]|Could ?n[o']t (?!find)|Failed to (?:connect|send|receive)|No reply from"
    r"|Server closed connection|The argument .{1,80} must be set|SMB: )"
    r"|could not determine vulnerability|unable to (?:check|test)"
)
# Errors that only say that the target does not run the software in question.
_DOES_NOT_APPLY = re.compile(r"(?i)is not (?:supported|installed)|installation was not found")


def rows_for(script: str) -> list[KnownScript]:
    return [row for row in KNOWN_SCRIPTS if re.fullmatch(row.names, script)]


def quotes_the_target(script: str) -> bool:
    return _QUOTES_THE_TARGET.fullmatch(script) is not None


def checks_for_a_flaw(script: str) -> bool:
    return _CHECKS_FOR_A_FLAW.search(script) is not None


def crashed(output: str) -> bool:
    return output.lstrip().startswith(_CRASHED)


def why_untested(script: str, output: str) -> str | None:
    """The line in which a script that looks for a flaw says that it could not do so."""
    match = _COULD_NOT_TEST.search(output)
    if not match or not (checks_for_a_flaw(script) or rows_for(script)):
        return None
    line = output[output.rfind("\n", 0, match.start()) + 1 : match.end() + 200].strip().partition("\n")[0][:300]
    return None if _DOES_NOT_APPLY.search(line) else line
