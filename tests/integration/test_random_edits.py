"""Edits code at random, and checks each scan against what really happened to every flagged call."""

import itertools
import random
from collections import Counter
from dataclasses import dataclass

import pytest

from tests.support.tracking import History

CALLS = ("run(cmd, shell=True)", "run('ls', shell=True)")
OTHERS = ("log('a')", "log('b')", "log('c')", "wait()", "cmd = 'ls'", "cmd = request.args['c']")
EDITS = 14


@dataclass
class Line:
    text: str
    origin: int  # stays with the line wherever it goes; a copy gets its own


@dataclass
class Call:
    """A flagged line as one scan saw it."""

    origin: int
    text: str
    function: tuple[str, str]  # file and name
    context: set[tuple[str, ...]]  # all lines before it, and the nearest other line on each side
    inputs: tuple[str, ...]  # the assignments before it that it depends on


class Code:
    """Files of functions of lines. There are few different lines, so identical findings abound."""

    def __init__(self, seed):
        self.dice, self.numbers, self.indent = random.Random(seed), itertools.count(), "    "
        self.files = {self.name(".py"): {self.name(): self.body() for _ in range(2)} for _ in range(2)}

    def name(self, suffix=""):
        return f"n{next(self.numbers)}{suffix}"

    def line(self):
        return Line(self.dice.choice(CALLS if self.dice.random() < 0.35 else OTHERS), next(self.numbers))

    def body(self):
        return [self.line() for _ in range(self.dice.randint(2, 6))]

    def copied(self, body):
        return [Line(line.text, next(self.numbers)) for line in body]

    def edit(self):
        """Makes one edit, and says whether it only moved code."""
        dice = self.dice
        path, name = dice.choice([(path, name) for path, functions in self.files.items() for name in functions])
        functions, other = self.files[path], dice.choice(list(self.files.values()))
        body = functions[name]
        at = dice.randrange(len(body))
        edit = dice.choice(
            ["rename", "move", "rename file", "reindent", "copy", "copy file", "copy line", "fix and copy"]
            + ["delete", "delete line", "add line", "move line"] * 2
        )
        if edit == "rename":
            functions[self.name()] = functions.pop(name)
        elif edit == "move" and name not in other:
            other[name] = functions.pop(name)
        elif edit == "rename file":
            self.files[self.name(".py")] = self.files.pop(path)
        elif edit == "reindent":
            self.indent = dice.choice(["  ", "    ", "\t"])
        elif edit == "copy":
            other[self.name()] = self.copied(body)
        elif edit == "copy file":
            self.files[self.name(".py")] = {each: self.copied(lines) for each, lines in functions.items()}
        elif edit == "copy line":
            body.insert(dice.randint(0, len(body)), *self.copied([body[at]]))
        elif edit == "fix and copy":
            other[self.name()] = self.copied(body)
            functions[name] = [line for line in body if line.text not in CALLS] or [Line("wait()", 0)]
        elif edit == "delete" and sum(map(len, self.files.values())) > 2:
            del functions[name]
        elif edit == "add line":
            body.insert(at, self.line())
        elif edit in ("delete line", "move line") and len(body) > 1:
            line = body.pop(at)
            if edit == "move line":
                target = dice.choice([*other.values(), body])
                target.insert(dice.randint(0, len(target)), line)
        return edit in ("rename", "move", "rename file", "reindent")

    def render(self):
        """The files' texts, and the flagged calls by file and line."""
        texts, calls = {}, {}
        for path, functions in self.files.items():
            lines = ["import os"]
            for name, body in functions.items():
                lines += ["", f"def {name}(request, cmd):"]
                for index, line in enumerate(body):
                    lines.append(self.indent + line.text)
                    if line.text in CALLS:
                        inputs = [
                            each.text for each in body[:index] if each.text.startswith("cmd") and "cmd" in line.text
                        ]
                        before, after = ([each.text for each in part] for part in (body[:index], body[index:]))
                        sides = ([text for text in side if text != line.text][:1] for side in (before[::-1], after))
                        context = {("before", *before), ("between", *map(str, sides))}
                        calls[path, len(lines)] = Call(line.origin, line.text, (path, name), context, tuple(inputs))
            texts[path] = "\n".join(lines) + "\n"
        return texts, calls


def may_carry(call, decided):
    """It is the waived line with the same inputs, or a line that nothing in its function tells from that one."""
    alike = (call.function, call.text) == (decided.function, decided.text) and call.context & decided.context
    return (call.origin == decided.origin or alike) and call.inputs == decided.inputs


def check_random_history(history, seed):
    code, seen, decided = Code(seed), Counter(), []
    texts, before = code.render()
    scan = history.scan(texts)
    for step in range(EDITS):
        for index, finding in enumerate(history.findings(scan)):
            if finding.state != "accepted_risk" and code.dice.random() < 0.3:
                decided.append(before[finding.path, finding.line])
                history.decide(scan, index)
        waived = {
            before[each.path, each.line].origin for each in history.findings(scan) if each.state == "accepted_risk"
        }
        only_moved = code.edit()
        texts, calls = code.render()
        scan = history.scan(texts, baseline=scan)
        old = {call.origin: call.function for call in before.values()}
        # Of identical lines in one function it does not matter which is called new, only how many.
        spared = Counter(
            (call.function, call.text)
            for call in calls.values()
            if call.origin in old and (only_moved or old[call.origin] == call.function)
        )
        for finding in history.findings(scan):
            call, where = (
                calls[finding.path, finding.line],
                f"seed {seed}, step {step}, line {finding.line} of:\n{texts[finding.path]}",
            )
            if finding.state == "accepted_risk":
                assert any(may_carry(call, each) for each in decided), where
                decided.append(call)
            if not finding.new:
                spared[call.function, call.text] -= 1
                assert spared[call.function, call.text] >= 0, where
            if only_moved:
                assert (finding.new, finding.state == "accepted_risk") == (False, call.origin in waived), where
            seen[finding.state, finding.new] += 1
        before = calls
    return seen


@pytest.mark.parametrize("seeds", [range(6, 12), pytest.param(range(30), marks=pytest.mark.more)])
def test_no_waiver_reaches_code_that_it_was_not_given_for_and_no_new_finding_is_called_known(session, seeds):
    seen = sum((check_random_history(History(session), seed) for seed in seeds), Counter())
    assert min(seen["accepted_risk", False], seen["open", False], seen["open", True], seen["needs_review", True]) > 0
