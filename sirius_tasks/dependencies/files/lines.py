"""Line numbers for formats whose parsers give none."""

import re
from collections import defaultdict, deque

JSON_OBJECT_KEY = re.compile(r'"([^"\n]*)"\s*:\s*\{')
TOML_NAME = re.compile(r"""(?m)^[ \t]*name[ \t]*=[ \t]*["']([^"'\n]*)""")


class Lines:
    """The lines on which a pattern matches, by the text of its first group."""

    def __init__(self, text: str, pattern: re.Pattern[str]) -> None:
        self._lines: defaultdict[str, deque[int]] = defaultdict(deque)
        line, position = 1, 0
        for match in pattern.finditer(text):
            line += text.count("\n", position, match.start())
            position = match.start()
            self._lines[match[1]].append(line)

    def take(self, name: str) -> int | None:
        """The next line with this name. Ask in the order of the file."""
        return self._lines[name].popleft() if self._lines[name] else None


class BadLine(ValueError):
    def __init__(self, what: str, number: int) -> None:
        super().__init__(f"has no readable {what} in line {number}")
