"""The engine's tables that queries are built from. The migrations have all tables, and the reasons for each index."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, DateTime, Double, Integer, LargeBinary, Table, Text, Uuid
from sqlalchemy.dialects.postgresql import ARRAY

from sirius_tasks.core.database import Base

_Time = DateTime(timezone=True)

jobs = Table(
    "jobs",
    Base.metadata,
    Column("id", Uuid, primary_key=True),
    Column("run_id", Uuid),
    Column("position", BigInteger),
    Column("kind", Text),
    Column("client", Text),
    Column("key", Text),
    Column("command_digest", Text),
    Column("retry_of", Uuid),
    Column("state", Text),
    Column("lane", Text),
    Column("revision", Integer),
    Column("priority", Integer),
    Column("concurrency_key", Text),
    Column("attempt", Integer),
    Column("max_attempts", Integer),
    Column("protected", Boolean),
    Column("submit_hook_due", Boolean),
    Column("payload_checked", Boolean),
    Column("trace_context", Text),
    Column("group_size", Integer),
    Column("hook_crashes", Integer),
    Column("worker", Text),
    Column("lease_expires_at", _Time),
    Column("created_at", _Time),
    Column("run_at", _Time),
    Column("deadline_at", _Time),
    Column("started_at", _Time),
    Column("ended_at", _Time),
    Column("input_id", Uuid),
    Column("payload", JSON),
    Column("checkpoint", JSON),
    Column("progress", JSON),
    Column("result", JSON),
    Column("error", JSON),
    Column("project", Text),
    Column("limit_key", Text),
    Column("awaited", Boolean),
    Column("app", Text),
    Column("queue", Text),
    Column("task_id", Text),
    Column("message", Text),
    Column("pending_deadline", Double),
    Column("cancelled_by", Text),
)

# Attempts that did not complete. A running or completed attempt is on the job's own row, which saves a write per job.
attempts = Table(
    "job_attempts",
    Base.metadata,
    Column("job_id", Uuid, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("worker", Text),
    Column("started_at", _Time),
    Column("ended_at", _Time, primary_key=True),
    Column("outcome", Text),
    Column("error", JSON(none_as_null=True)),
    Column("traceback", Text),
    Column("log", Text),
)

outbox = Table(
    "job_outbox",
    Base.metadata,
    Column("topic", Text, primary_key=True),
    Column("id", BigInteger, primary_key=True),
    Column("subject", Text),
)

inputs = Table(
    "job_inputs",
    Base.metadata,
    Column("id", Uuid, primary_key=True),
    Column("client", Text),
    Column("digest", Text),
    Column("taken", Boolean),
    Column("expires_at", _Time),
)

input_chunks = Table(
    "job_input_chunks",
    Base.metadata,
    Column("input_id", Uuid, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("sealed", LargeBinary),
)

kinds = Table(
    "job_kinds",
    Base.metadata,
    Column("name", Text, primary_key=True),
    Column("app", Text, primary_key=True),
    Column("queue", Text),
    Column("scope", Text),
    Column("attempts", Integer),
    Column("timeout", Double),
    Column("deadline", Double),
    Column("concurrency_key", Text),
    Column("computes_key", Boolean),
    Column("has_on_submit", Boolean),
    Column("has_on_end", Boolean),
    Column("limit_name", Text),
    Column("limit_count", Integer),
    Column("limit_has_key", Boolean),
    Column("rate_name", Text),
    Column("rate_count", Integer),
    Column("rate_seconds", Double),
    Column("deadline_is_default", Boolean),
    Column("other_names", ARRAY(Text, as_tuple=True)),
)

pauses = Table(
    "job_pauses",
    Base.metadata,
    Column("kind", Text, primary_key=True),
    Column("reason", Text),
    Column("paused_by", Text),
    Column("paused_at", _Time),
)

dependants = Table(
    "job_dependants",
    Base.metadata,
    Column("job_id", Uuid, primary_key=True),
    Column("on_failure", Text),
    Column("time_left", Double),
)

dependencies = Table(
    "job_dependencies",
    Base.metadata,
    Column("job_id", Uuid, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("run_id", Uuid),
    Column("state", Text),
)

steps = Table(
    "job_steps",
    Base.metadata,
    Column("job_id", Uuid, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("result", JSON),
)

# A row without a kind is a chore's.
schedules = Table(
    "job_schedules",
    Base.metadata,
    Column("name", Text, primary_key=True),
    Column("kind", Text),
    Column("payload", JSON),
    Column("client", Text),
    Column("every", Double),
    Column("next_at", _Time),
    Column("cron", Text),
    Column("tz", Text),
)

submissions = Table(
    "job_submissions",
    Base.metadata,
    Column("id", BigInteger, primary_key=True),
    Column("kind", Text),
    Column("message", JSON),
    Column("tries", Integer),
    Column("created_at", _Time),
    Column("due_at", _Time),
)

workers = Table(
    "job_workers",
    Base.metadata,
    Column("name", Text, primary_key=True),
    Column("kinds", ARRAY(Text)),
    Column("app", Text),
    Column("queues", ARRAY(Text)),
    Column("tasks", ARRAY(Text)),
    Column("slots", Integer),
    Column("busy", Integer),
    Column("taking_work", Boolean),
    Column("seen_at", _Time),
    Column("schedules", ARRAY(Text)),
)

counts = Table("job_counters", Base.metadata, Column("name", Text, primary_key=True), Column("value", BigInteger))
