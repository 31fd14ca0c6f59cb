"""The stored results of a job's finished steps."""

from sirius_tasks.jobs.store.connection import Statement

READ = Statement(
    "read_step", "SELECT result FROM sirius_tasks.job_steps WHERE job_id = :id AND name = :name", id="uuid", name="text"
)

# It needs no fence of its own, because it commits only together with a checkpoint.
STORE = Statement(
    "store_step",
    "INSERT INTO sirius_tasks.job_steps (job_id, name, result) VALUES (:id, :name, :result) RETURNING true",
    id="uuid",
    name="text",
    result="json",
)

INHERIT = Statement(
    "inherit_steps",
    """
    INSERT INTO sirius_tasks.job_steps (job_id, name, result)
    SELECT id, name, job_steps.result FROM sirius_tasks.jobs JOIN sirius_tasks.job_steps ON job_id = retry_of
    WHERE id = ANY (:successors) RETURNING true
    """,
    successors="uuid[]",
)
