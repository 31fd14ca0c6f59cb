"""A few Semgrep rules of our own, laid out like a public rule repository."""

import yaml


def rule(name, language="go", pattern="exec.Command(...)", **more):
    plain = {"id": name, "languages": [language], "severity": "ERROR", "message": f"Found {name}", "pattern": pattern}
    return {key: value for key, value in (plain | more).items() if value is not None}


def rule_file(*rules):
    return yaml.safe_dump({"rules": list(rules)}, sort_keys=False)


SECURITY = {"category": "security", "cwe": ["CWE-78: OS Command Injection"], "references": ["https://rules.invalid/a"]}
GOOD = {
    "go/lang/security/exec.yaml": rule_file(rule("shell-command", metadata=SECURITY)),
    "typescript/eval.yml": rule_file(rule("dynamic-code", "ts", "new Function(...)", severity="WARNING")),
    "bash/pipe.yaml": rule_file(rule("bash-eval", "bash", "eval ...", severity="INFO")),
    "generic/secrets/door.yaml": rule_file(
        rule(
            "door-code", "regex", None, metadata={"technology": ["secrets"]}, **{"pattern-regex": r"door opens to \w+"}
        )
    ),
    "yaml/compose.yaml": rule_file(
        rule("privileged", "yaml", "privileged: true", paths={"include": ["*compose*.yml"]}, severity="CRITICAL")
    ),
}
LIMITED_TO_PATHS = {
    "vue/html.yaml": rule_file(
        rule("raw-html", "regex", None, paths={"include": ["*.vue"]}, **{"pattern-regex": "v-html"})
    ),
    "typescript/views.yaml": rule_file(
        rule("view-writes", "ts", "document.write(...)", paths={"include": ["*.vue", "*.mts", "/routes/*.ts"]})
    ),
}
# Only Semgrep itself can tell that these don't load.
BROKEN_FOR_SEMGREP = {
    "java/pattern.yaml": rule_file(rule("bad-pattern", "java", "if (((")),
    "go/schema.yaml": rule_file(rule("bad-operator", pattern=None, patterns=[{"pattern-maybe": "f()"}])),
}
OTHER = {
    "go/lang/security/exec.go": "package main\n",
    "go/lang/correctness/print.yaml": rule_file(
        rule("println", pattern="println(...)", metadata={"category": "style"})
    ),
    "yaml/compose.test.yaml": "privileged: true\n",
    "go/cut-off.yaml": "rules:\n  - id: [\n",
    ".github/workflows/test.yml": "on: push\n",
}
