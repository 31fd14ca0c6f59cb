"""Reading an adopted app's results, and the parts of its chords."""

from sirius_tasks.jobs.store.connection import Statement

IS_KEPT = """(
    (expires_at <= statement_timestamp()) IS NOT TRUE OR (
        SELECT true FROM sirius_tasks.task_chords open
        WHERE open.app = task_results.app AND open.id = task_results.chord
    ) IS TRUE
)"""

RESULTS = Statement(
    "read_results",
    f"""
    SELECT key, value FROM json_array_elements_text(CAST(:keys AS json)) wanted (name), LATERAL (
        SELECT key, value FROM sirius_tasks.task_results WHERE app = :app AND key = name AND {IS_KEPT} OFFSET 0
    ) found
    """,
    app="text",
    keys="text",
)

FORGET = Statement(
    "forget_result", "DELETE FROM sirius_tasks.task_results WHERE app = :app AND key = :key", app="text", key="text"
)

PARTS = Statement(
    "read_parts",
    """
    SELECT task_id, value FROM sirius_tasks.task_chord_parts WHERE app = :app AND chord = :chord
    ORDER BY number, created_at
    """,
    app="text",
    chord="text",
)

IS_STORED = Statement(
    "message_is_stored",
    "SELECT FROM sirius_tasks.jobs WHERE task_id = :task_id AND app = :app AND command_digest = :digest LIMIT 1",
    app="text",
    task_id="text",
    digest="text",
)

# A `@job` kind belongs to the app ''.
OWNERS = Statement("owners_of_name", "SELECT app FROM sirius_tasks.job_kinds WHERE name = :name", name="text")

OWN_TRANSACTION = Statement("own_transaction", "SELECT CAST(pg_current_xact_id() AS text) AS id")
# "committed", "in progress" or "aborted".
TRANSACTION_STATE = Statement("transaction_state", "SELECT pg_xact_status(CAST(:id AS xid8)) AS state", id="text")
