"""Notifies the agents at least once, and again if a restart of the broker may have dropped the message."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from sirius_tasks.catalog import identity
from sirius_tasks.catalog.models import Generation, Watch
from sirius_tasks.catalog.notifications import queues
from sirius_tasks.core.errors import Unavailable
from sirius_tasks.core.settings import get_settings
from sirius_tasks.jobs import ACTIVE, Job, Run, enqueue, find_jobs
from sirius_tasks.schemas.messages import (
    LEGACY_COMMANDS,
    LEGACY_QUEUE,
    SYNC_QUEUE,
    EngineCommandSchema,
    NotifyAgentsSchema,
)

NOTIFY_KIND = "templates.notify"
AUDIT_CLIENT = "audit"


def send(run: Run) -> dict[str, Any]:
    generation = run.session.scalar(
        select(Generation).where(
            Generation.catalog == "templates", Generation.number == run.payload.get("generation", 0)
        )
    )
    if generation and _is_another_valkeys(run, generation):
        return {"skipped": "The change was made in another Valkey, which these agents don't read."}
    ids = generation.ids if generation else list(filter(None, [run.payload.get("template_id")]))
    now = datetime.now(UTC).replace(microsecond=0)
    message: dict[str, Any] = NotifyAgentsSchema().dump(
        {
            "action": "notify_agents",
            **({"template_id": ids[0]} if len(ids) == 1 else {}),
            "triggered_by": run.client,
            "timestamp": now,
            "job_id": generation.job_id if generation else run.id,
        }
    )
    with queues.connect(get_settings().require("notify_url")) as connection:
        queues.publish(connection, SYNC_QUEUE, [message])
        if command := generation and LEGACY_COMMANDS.get(generation.action):
            mirrored = [{"command": command, "template_id": each, "timestamp": now} for each in ids]
            queues.publish(connection, LEGACY_QUEUE, EngineCommandSchema(many=True).dump(mirrored))
        # Last, so that it can't hold up a message. A restart in between breaks this connection, and we send again.
        planted = queues.plant_canary(connection, _canary(run.session))
    run.session.execute(update(Watch).where(Watch.notified != planted).values(notified=planted))
    return message


def repeat_if_dropped(session: Session) -> bool:
    """Notifies again if the canary is gone. That the agents' queue is empty could also mean that they took theirs."""
    if not session.scalar(select(Watch.notified)) or waiting_notifications(session, limit=1):
        return False
    try:
        with queues.connect(get_settings().require("notify_url")) as connection:
            if queues.length_of(connection, _canary(session)):
                return False
        if identity.is_switch(session, "templates", identity.look(session)):
            return False  # a different Valkey's agents have missed nothing
    except Unavailable:
        return False  # the next check tries again
    enqueue(session, NOTIFY_KIND, client=AUDIT_CLIENT)
    return True


def forget_sent(session: Session) -> None:
    session.execute(update(Watch).values(notified=False))


def waiting_notifications(session: Session, limit: int = 1000) -> list[Job]:
    """The notifications that the broker has not confirmed yet, newest first."""
    return find_jobs(session, kinds=[NOTIFY_KIND], states=ACTIVE, limit=limit)


def _is_another_valkeys(run: Run, generation: Generation) -> bool:
    try:
        found = identity.look(run.session)
    except Unavailable:
        return False  # send it: a needless message does less harm than a late one
    run.commit()
    if found.id != generation.valkey:
        found.wait_until_certain()
    return found.id != generation.valkey


def _canary(session: Session) -> str:
    return f"sirius-tasks.canary.{session.scalar(select(Watch.canary))}"
