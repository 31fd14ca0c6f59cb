"""With the real Checkov and zizmor: housekeeping passes, and each change that only looks like it fails.

Each case has its own folder or workflow, so that one scan of main and one of a pull request serve all.
"""

from collections import defaultdict

import pytest

from sirius_tasks.evidence import services
from tests.support.analysers import installed_tools
from tests.support.tracking import ADMIN, History

WORKFLOW = f"""name: release
on: issues
env:
  TITLE: none
jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: shop/publish@v1
        with:
          target: test
      - run: echo "${{{{ github.event.issue.title }}}} $TITLE"
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/checkout@{"a" * 40} # v4.1
        with:
          path: other
"""
BUCKET = """resource "aws_s3_bucket" "pictures" {
  bucket = "pictures-${timestamp()}"
  tags = {
    team = "shop"
  }
}
"""
GROUP = """resource "aws_security_group_rule" "admin" {
  description = "SSH"
  type        = "ingress"
  from_port   = 22
  to_port     = var.last_port
  protocol    = "tcp"
  cidr_blocks = ["0.0.0.0/0"]
}
"""
INGRESS = """  ingress {
    from_port   = 22
    to_port     = 22
    protocol    = "tcp"
    cidr_blocks = ["0.0.0.0/0"]
  }
"""
STACK = """Resources:
  Admin:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: Admin
      Tags:
        - {Key: team, Value: shop}
      SecurityGroupIngress:
        - {IpProtocol: tcp, FromPort: 22, ToPort: 22, CidrIp: 0.0.0.0/0, Description: SSH}
  Function:
    Type: AWS::Lambda::Function
    Properties:
      Runtime: python3.8
"""
POD = """apiVersion: v1
kind: Pod
metadata:
  name: CASE
  labels:
    team: shop
spec:
  containers:
    - name: web
      image: web:1
      securityContext: {runAsUser: 1000}
"""
WORKFLOWS = {".github/workflows/CASE.yml": WORKFLOW}
DOCKER = {"CASE/Dockerfile": 'FROM python:3.12\nEXPOSE 22\nCMD ["run"]\n'}
BUCKETS = {"CASE/main.tf": BUCKET + BUCKET.replace("pictures", "films").replace("shop", "studio")}
PORTS = {"CASE/main.tf": GROUP, "CASE/vars.tf": 'variable "last_port" {\n  default = 22\n}\n'}
RULES = {"CASE/main.tf": f'resource "aws_security_group" "admin" {{\n{INGRESS}}}\n'}
STACKS, PODS = {"CASE/stack.yaml": STACK}, {"CASE/pod.yaml": POD}

# The files, the text that the pull request replaces once, and what with.
HOUSEKEEPING = {
    "version": (WORKFLOWS, "checkout@v4", "checkout@v5"),
    "renamed": (WORKFLOWS, "checkout@v4", "checkout@v5"),  # `tree` also renames its file
    "hash": (WORKFLOWS, f"{'a' * 40} # v4.1", f"{'b' * 40} # v5.0"),
    "step": (WORKFLOWS, "      - uses: shop", "      # Tests first.\n      - run: make test\n      - uses: shop"),
    "base-image": (DOCKER, "3.12", "3.13"),
    "tag": (BUCKETS, 'team = "shop"', 'team = "web"\n    cost = "1"'),
    "other-attribute": (PORTS, "  type ", '  security_group_id = "sg-1"\n  type '),
    "description": (PORTS, '"SSH"', '"Maintenance"'),
    "stack-tag": (STACKS, "Value: shop", "Value: web"),
    "label": (PODS, "team: shop", "team: web"),
}
# And a rule that must then count, with the cause if its decision lapses.
DANGEROUS = {
    "branch": (WORKFLOWS, "checkout@v4", "checkout@main", "unpinned-uses", None),
    "unpinned": (WORKFLOWS, f"{'a' * 40} # v4.1", "v4", "unpinned-uses", None),
    "action": (WORKFLOWS, "      - run:", "      - uses: shop/other@v1\n      - run:", "unpinned-uses", None),
    "owner": (WORKFLOWS, "shop/publish", "evil/publish", "unpinned-uses", None),
    "input": (WORKFLOWS, "target: test", "target: live", "unpinned-uses", "CASE.yml:11-12"),
    "trigger": (WORKFLOWS, "on: issues", "on: [issues, push]", "template-injection", "CASE.yml:2"),
    "rights": (WORKFLOWS, "env:", "permissions: {contents: write}\nenv:", "unpinned-uses", "CASE.yml:3"),
    "variable": (WORKFLOWS, "none", "${{ github.event.issue.body }}", "template-injection", "CASE.yml:4"),
    "exposed": (DOCKER, "EXPOSE 22", "EXPOSE 22 23", "CKV_DOCKER_1", "CASE/Dockerfile:2"),
    "public": (BUCKETS, "  tags", '  acl = "public-read"\n  tags', "CKV_AWS_20", None),
    "range": (PORTS, "from_port   = 22", "from_port   = 21", "CKV_AWS_24", "CASE/main.tf:4"),
    "range-by-variable": (PORTS, "default = 22", "default = 25", "CKV_AWS_24", "CASE/vars.tf:2"),
    "protocol": (PORTS, '"tcp"', '"-1"', "CKV_AWS_24", "CASE/main.tf:6"),
    "second-rule": (RULES, "  }\n", "  }\n" + INGRESS.replace("22", "21", 1), "CKV_AWS_24", "CASE/main.tf:8-13"),
    "stack-range": (STACKS, "ToPort: 22", "ToPort: 25", "CKV_AWS_24", "CASE/stack.yaml:9"),
    "root": (PODS, "runAsUser: 1000", "runAsUser: 0", "CKV_K8S_40", "CASE/pod.yaml:11"),
}


def tree(*, changed):
    found = {
        name.replace("CASE", case): (text.replace(old, new, 1) if changed else text).replace("CASE", case)
        for case, (files, old, new, *_) in (HOUSEKEEPING | DANGEROUS).items()
        for name, text in files.items()
    }
    return {name.replace("renamed.yml", "renamed.yaml") if changed else name: text for name, text in found.items()}


@pytest.fixture(scope="module")
def findings(module_site):
    """The pull request's findings by case, once all on main are accepted."""
    by_case = defaultdict(list)
    with module_site.transaction() as session:
        history = History(session, ["checkov", "zizmor"], installed_tools())
        main = history.decide(history.scan(tree(changed=False)))
        for each in history.findings(history.scan(tree(changed=True), baseline=main, ref="pr/1")):
            case = each.path.removeprefix(".github/workflows/").partition(".")[0].partition("/")[0]
            by_case[case].append(services.get_finding(session, ADMIN, each.id))
        session.rollback()
    return by_case


def test_housekeeping_keeps_every_decision_and_a_dangerous_change_counts_and_is_named(findings):
    outcomes = {case: {(each.state, each.new) for each in findings[case]} for case in HOUSEKEEPING}
    assert outcomes == {case: {("accepted_risk", False)} for case in HOUSEKEEPING}

    for case, (*_, rule, place) in DANGEROUS.items():
        counting = [each for each in findings[case] if each.counting and each.rule.endswith(rule)]
        assert counting, case
        if place:
            assert counting[0].changes[-1].detail["cause"].endswith(place.replace("CASE", case)), case
