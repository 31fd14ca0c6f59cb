"""The job kinds that take one event to one webhook. They are async, so receivers that hang share one process."""

import asyncio
from datetime import timedelta
from uuid import UUID

from sirius_tasks.core.database import transaction
from sirius_tasks.core.errors import PermanentError
from sirius_tasks.jobs import AsyncRun, Backoff, job
from sirius_tasks.schemas.webhooks import DeliveryPayloadSchema
from sirius_tasks.webhooks import chat, signed
from sirius_tasks.webhooks.addresses import Address, unseal
from sirius_tasks.webhooks.models import Webhook

DELIVER = "webhooks.deliver"
TEST = "webhooks.test"
ATTEMPTS_IF_REJECTED = 5


# The key keeps a webhook's events in order. It also means that only the oldest is tried while a receiver is down.
@job(
    DELIVER,
    payload=DeliveryPayloadSchema,
    scope="admin",
    concurrency_key=lambda payload: f"webhook:{payload['webhook']}",
    attempts=None,
    backoff=Backoff(1, max=120),
    deadline=timedelta(days=7),
    timeout=30,
)
async def deliver(run: AsyncRun) -> dict[str, bool]:
    try:
        return await _send(run)
    except signed.Rejected as rejection:
        if run.attempt < ATTEMPTS_IF_REJECTED:
            raise
        raise PermanentError(rejection.detail, code=rejection.code) from None


@job(TEST, payload=DeliveryPayloadSchema, scope="admin", attempts=1, deadline=timedelta(hours=1), timeout=30)
async def deliver_test(run: AsyncRun) -> dict[str, bool]:
    """It does not wait behind the webhook's events, and fails at once, since somebody is waiting for the outcome."""
    return await _send(run)


async def _send(run: AsyncRun) -> dict[str, bool]:
    address, event = await asyncio.to_thread(_address_of, run.payload["webhook"]), run.payload["event"]
    if address is None:
        return {"delivered": False}  # the webhook was removed
    if address.secret:
        await signed.post(address.url, address.secret, str(run.run_id), event)
    else:
        await asyncio.to_thread(chat.send, address.url, event["summary"], run.payload["lines"])
    return {"delivered": True}


def _address_of(webhook_id: UUID) -> Address | None:
    """Reads it in a session of its own: run.session would hold a scarce connection while a receiver hangs."""
    with transaction() as session:
        webhook = session.get(Webhook, webhook_id)
        return unseal(webhook.id, webhook.sealed) if webhook else None
