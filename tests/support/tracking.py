"""Two ways to scan changing code: a real repository with the real tools, and a fast one inside the test's process."""

import base64
import json
import uuid
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import dedent

from sirius_tasks.cli import scan_sources
from sirius_tasks.core.access import Principal
from sirius_tasks.core.database import database_time
from sirius_tasks.evidence import services
from sirius_tasks.evidence.findings.counts import store_counts
from sirius_tasks.evidence.models import Scan
from sirius_tasks.evidence.policy.projects import ensure_project
from sirius_tasks.evidence.publishing import step3_commit
from sirius_tasks.evidence.publishing.step2_insert import Insertion
from sirius_tasks.evidence.scan_settings import ScanSettings, to_json
from sirius_tasks.scanner.config import Config
from sirius_tasks.scanner.scan.examining import Examination
from sirius_tasks.scanner.scan.sealing import seal
from sirius_tasks.schemas.finding_queries import FindingFilter
from sirius_tasks.schemas.scanner_finding import decode_findings
from sirius_tasks.schemas.scanner_request import Request
from tests.support.git import git

ADMIN = Principal("admin", frozenset({"admin"}))


def write_files(folder, files):
    """A file whose text is None is removed."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).unlink() if text is None else (folder / name).write_text(dedent(text).lstrip("\n"))


class Repository:
    """A git repository that is scanned for a project on a running site."""

    def __init__(self, project, folder):
        self.project, self.folder = project, folder
        folder.mkdir()
        self.git("init", "--quiet", "--initial-branch=main")

    def git(self, *arguments):
        return git(self.folder, *arguments)

    def commit(self, files=None):
        write_files(self.folder, files or {})
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", f"--message={uuid.uuid4()}")
        return self.git("rev-parse", "HEAD")

    def branch(self, name, start="main"):
        self.git("checkout", "--quiet", "-B", name, start)

    def scan(self, ref=None, tools=("bandit",), folder=None, commit=None, **payload):
        """Submits what `sirius-tasks scan` would, without the cost of starting it."""
        sources = scan_sources.collect([str(folder or self.folder)])
        payload |= scan_sources.origin(sources, ref, commit)
        payload |= {"project": self.project.name, "sources": list(sources.paths), "tools": list(tools)}
        job = self.project.api.submit("evidence.publish", payload, input=sources.files).wait(240)
        assert job.state == "completed", job
        return self.project.show(job.run_id)

    def findings(self, scan, rule="B602"):
        return self.project.findings(scan, rule=rule)


def flag_shell_calls(files, *, quote=True, version="1", root=""):
    """The report of a tool that flags each line with shell=True. `# quiet` is its inline mark."""
    results = []
    for name, text in files.items():
        for number, line in enumerate(dedent(text).lstrip("\n").split("\n"), 1):
            if "shell=True" in line:
                region = {"startLine": number} | ({"snippet": {"text": line}} if quote else {})
                place = {"physicalLocation": {"artifactLocation": {"uri": root + name}, "region": region}}
                results.append(
                    {"ruleId": "shell", "level": "error", "message": {"text": "A shell"}, "locations": [place]}
                )
                results[-1] |= {"suppressions": [{"kind": "inSource"}]} if "# quiet" in line else {}
    run = {"tool": {"driver": {"name": "lint", "version": version}}, "results": results}
    return json.dumps({"version": "2.1.0", "runs": [run]})


class History:
    """Seals and publishes scans of one project in the session's transaction, without scanner or worker.

    It runs only the `tools` that it is given, and then adds no report of its own.
    """

    def __init__(self, session, tools=(), tools_folder=None):
        self.session, self.tools = session, list(tools)
        self.config = Config(tools_folder=tools_folder and str(tools_folder))
        self.project = ensure_project(session, f"project-{uuid.uuid4()}")
        self.project.salt = "0123456789abcdef"

    def scan(self, files, report=None, *, baseline=None, carry=True, ref="main", **settings):
        """`files` is the tree, which may be empty. By default the report is that of `flag_shell_calls`."""
        settings = ScanSettings(
            **{"required_tools": (), "exclusions": (), **settings},
            carry_triage=carry,
            baseline=baseline and baseline.id,
            baseline_name=baseline and str(baseline.id),
            baseline_by_policy=False,
        )
        manifest, pages = self._seal(files, report or flag_shell_calls(files), settings)
        scan = Scan(id=uuid.uuid4(), job_id=uuid.uuid4(), project=self.project.name, ref=ref, client="test", sources=[])
        scan.settings, scan.outline = to_json(settings), base64.b64decode(manifest.outline)
        scan.status, scan.gate, scan.revision, scan.deleted = "complete", "pending", 1, 0
        scan.gate_reasons = scan.gaps = scan.counts = []
        self.session.add(scan)
        self.session.flush()
        insertion = Insertion(self.session, scan, manifest.tools)
        for page in pages:
            insertion.add(insertion.prepare(page))
        insertion.finish()
        scan.report = to_json(step3_commit._report(manifest, settings, insertion))
        scan.published_at = database_time(self.session)
        store_counts(scan, insertion.counts)
        self.session.flush()
        return scan

    def findings(self, scan):
        return services.list_findings(self.session, ADMIN, scan.id, limit=1000).items

    def states(self, scan):
        return [finding.state for finding in self.findings(scan)]

    def new(self, scan):
        return [finding.new for finding in self.findings(scan)]

    def marks(self, scan):
        return services.list_marks(self.session, ADMIN, scan.id).items

    def decide(self, scan, *indexes, state="accepted_risk", reason="Harmless", **where):
        """Decides on the findings at these places in the list, or else on all that match the filter."""
        findings = self.findings(scan)
        choice = {"ids": [findings[n].id for n in indexes]} if indexes else {"where": FindingFilter(**where)}
        services.set_states(self.session, ADMIN, scan.id, state=state, reason=reason, revision=scan.revision, **choice)
        return scan

    def diff(self, old, new):
        """The places of the findings that are not in both."""
        pages = {
            part: services.diff_findings(self.session, ADMIN, old.id, new.id, part).items
            for part in ("new", "gone", "unverified")
        }
        return {
            part: [":".join(map(str, filter(None, (each.path, each.line)))) for each in page]
            for part, page in pages.items()
            if page
        }

    def _seal(self, files, report, settings):
        request = Request(
            run_id=str(uuid.uuid4()),
            salt=self.project.salt,
            tools=self.tools or ["lint"],
            severities=list(settings.severities),
        )
        written = {}
        with TemporaryDirectory() as folder:
            reports = {} if self.tools else {"report": report}
            write_files(Path(folder, "sources"), {f"tree/{name}": text for name, text in files.items()} | reports)
            manifest = seal(request, Examination(request, self.config, Path(folder), len).run(), written.__setitem__)
        return manifest, [decode_findings(data) for name, data in written.items() if name.startswith("page")]
