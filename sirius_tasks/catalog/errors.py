"""What can be wrong with one file of a source, or with one record in Valkey."""

from collections.abc import Callable

from marshmallow import ValidationError

from sirius_tasks.core.errors import TaskError, describe_invalid
from sirius_tasks.schemas.storage import Codec, R


class BadFile(Exception):
    """One file of a source can't be used. The source's other files are still stored."""

    def __init__(self, reason: str, line: int | None = None) -> None:
        super().__init__(reason)
        self.reason, self.line = reason, line


class UnreadableRecord(TaskError):
    code = "unreadable_record"
    status = 409

    def __init__(self, key: str, reason: str) -> None:
        super().__init__(f"{key} can't be read: {reason}")
        self.key, self.reason = key, reason


def decode(codec: Codec[R], key: str, value: bytes) -> R:
    try:
        return codec.decode(value)
    except ValidationError as error:
        raise UnreadableRecord(key, describe_invalid(error)[:300]) from None


def check_id(rule: Callable[[str], object], entry_id: str, line: int | None = None) -> str:
    try:
        rule(entry_id)
    except ValidationError as error:
        raise BadFile(f'id "{entry_id[:80]}" {error.messages[0]}', line) from None
    return entry_id
