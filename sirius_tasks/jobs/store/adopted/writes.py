"""What a sender or a task has to store, as statements that commit together.

Rows are locked in one order everywhere: results by key, then chords by id. The job's own row comes after all of them.
A list travels as one JSON text, which every driver can send. A single result goes as plain parameters.
"""

from datetime import datetime
from typing import Any
from uuid import UUID

import msgspec

from sirius_tasks.jobs.store.connection import Statement, Statements
from sirius_tasks.jobs.store.wakeups import CHANNEL


class Call(msgspec.Struct, omit_defaults=True):
    """A message, as the job that it becomes."""

    id: UUID
    kind: str
    queue: str
    task_id: str
    payload: str  # encoded. It is what operators see
    message: str
    priority: int = 0
    eta: datetime | None = None
    expires: datetime | None = None
    limit_key: str | None = None
    digest: str | None = None  # of one that came through the broker
    joins: str | None = None  # the job is stored only if that chord has just become full
    is_in_a_group: bool = False


class Result(msgspec.Struct, omit_defaults=True):
    key: str
    state: str
    value: bytes
    seconds: float | None  # until it expires
    chord: str | None = None
    job: str | None = None  # the result is stored only while that job runs, in this attempt
    in_attempt: int | None = None


class Part(msgspec.Struct, omit_defaults=True):
    chord: str
    task_id: str
    number: int | None = None
    value: bytes | None = None  # None announces a part that a task has added


_CALLS = Statement(
    "insert_calls",
    f"SELECT sirius_tasks.store_calls(:app, :calls, NULL, :next_id, '{CHANNEL}')",
    app="text",
    calls="text",
    next_id="uuid",
)


def _store_results(name: str, given: str, **types: str) -> Statement:
    """`given` is a query for the fields of `Result`. As in Celery's own backends, nothing replaces a success."""
    sql = f"""
        INSERT INTO sirius_tasks.task_results AS stored (app, key, state, value, chord, expires_at)
        SELECT :app, key, state, value, chord, statement_timestamp() + make_interval(secs => seconds)
        FROM ({given}) given ({", ".join(_RESULT_TYPES)}) WHERE sirius_tasks.is_in_attempt(job, in_attempt) IS NOT FALSE
        ON CONFLICT (app, key) DO UPDATE SET
            state = excluded.state, value = excluded.value, chord = excluded.chord, expires_at = excluded.expires_at
        WHERE stored.state <> 'SUCCESS' OR excluded.state = 'SUCCESS' AND starts_with(stored.key, 'group ')
            OR stored.expires_at <= statement_timestamp()
    """
    return Statement(name, sql, app="text", **types)


_RESULT_TYPES = {
    "key": "text",
    "state": "text",
    "value": "bytea",
    "seconds": "float8",
    "chord": "text",
    "job": "uuid",
    "in_attempt": "int",
}
_RESULTS = _store_results(
    "store_results",
    """
    SELECT key, state, decode(value, 'base64'), seconds, chord, job, in_attempt
    FROM json_to_recordset(CAST(:results AS json)) listed (
        key text, state text, value text, seconds float8, chord text, job uuid, in_attempt int
    )
    """,
    results="text",
)
# Most tasks store one result, which is quicker without the JSON.
_ONE_RESULT = _store_results("store_result", f"SELECT :{', :'.join(_RESULT_TYPES)}", **_RESULT_TYPES)

_LOCK_CHORDS = Statement(
    "lock_chords",
    """
    INSERT INTO sirius_tasks.task_chords AS chord (app, id, size)
    SELECT :app, key, CAST(value AS int) FROM json_each_text(CAST(:sizes AS json))
    ON CONFLICT (app, id) DO UPDATE SET size = excluded.size WHERE excluded.size IS NOT NULL
    """,
    app="text",
    sizes="text",
)

# A part counts once, however often its end is reported.
_PARTS = Statement(
    "store_parts",
    """
    WITH ended AS (
        INSERT INTO sirius_tasks.task_chord_parts AS part (app, chord, task_id, number, was_added, value)
        SELECT :app, chord, task_id, number, value IS NULL, decode(value, 'base64')
        FROM json_to_recordset(CAST(:parts AS json)) given (chord text, task_id text, number int, value text)
        ON CONFLICT (app, chord, task_id) DO UPDATE SET number = excluded.number, value = excluded.value
        WHERE part.value IS NULL
        RETURNING chord, was_added
    )
    UPDATE sirius_tasks.task_chords SET ended = ended + (SELECT count(*) FROM ended WHERE chord = id AND NOT was_added)
    WHERE app = :app AND id = ANY (ARRAY(SELECT chord FROM ended WHERE NOT was_added))
    """,
    app="text",
    parts="text",
)

# A statement of its own, so that it sees all that the chord's last holder has committed.
_JOINS = Statement(
    "insert_joins",
    f"""
    WITH filled AS (
        UPDATE sirius_tasks.task_chords SET is_full = true
        WHERE app = :app AND id = ANY (ARRAY(
            SELECT joins FROM json_to_recordset(CAST(:joins AS json)) given (joins text)
        )) AND ended >= size AND NOT is_full AND (
            SELECT true FROM sirius_tasks.task_chord_parts part
            WHERE part.app = :app AND part.chord = task_chords.id AND value IS NULL LIMIT 1
        ) IS NULL
        RETURNING id
    )
    SELECT sirius_tasks.store_calls(:app, :joins, array_agg(id), NULL, '{CHANNEL}') FROM filled HAVING count(*) > 0
    """,
    app="text",
    joins="text",
)

_CLOSE_CHORD = Statement(
    "close_chord",
    """
    WITH parts AS (DELETE FROM sirius_tasks.task_chord_parts WHERE app = :app AND chord = :closed)
    DELETE FROM sirius_tasks.task_chords WHERE app = :app AND id = :closed
    """,
    app="text",
    closed="text",
)


def group_key(group_id: str) -> str:
    return f"group {group_id}"


class Writes(msgspec.Struct):
    app: str
    calls: list[Call] = []
    results: dict[str, Result] = {}
    sizes: dict[str, int] = {}  # by chord
    parts: dict[tuple[str, str], Part] = {}
    joins: dict[str, Call] = {}  # by chord, for those that a part has ended in
    closed: str | None = None  # the chord whose body has been sent

    def add_result(self, result: Result) -> None:
        if (earlier := self.results.get(result.key)) is None or earlier.state != "SUCCESS":
            self.results[result.key] = result

    def add_part(self, part: Part) -> None:
        if (earlier := self.parts.get((part.chord, part.task_id))) is None or earlier.value is None:
            self.parts[part.chord, part.task_id] = part

    def statements(self) -> Statements:
        statements: list[Statement] = []
        values: dict[str, Any] = {"app": self.app, "closed": self.closed, "next_id": None}

        def add(statement: Statement, name: str, items: object) -> None:
            statements.append(statement)
            values[name] = msgspec.json.encode(items).decode()

        if len(self.results) == 1:
            statements.append(_ONE_RESULT)
            values |= msgspec.structs.asdict(*self.results.values())
        elif self.results:
            add(_RESULTS, "results", [self.results[key] for key in sorted(self.results)])
        if self.calls:
            add(_CALLS, "calls", self.calls)
        if self.sizes or self.joins:
            add(_LOCK_CHORDS, "sizes", {chord: self.sizes.get(chord) for chord in sorted({*self.sizes, *self.joins})})
        if self.parts:
            add(_PARTS, "parts", [*self.parts.values()])
        if self.joins:
            add(_JOINS, "joins", [*self.joins.values()])
        if self.closed:
            statements.append(_CLOSE_CHORD)
        return Statements(statements, values)
