"""The job kinds that take one event to one webhook."""

from datetime import timedelta

from sirius_tasks.core.database import transaction
from sirius_tasks.core.errors import PermanentError
from sirius_tasks.jobs import Backoff, Run, job
from sirius_tasks.schemas.webhooks import DeliveryPayloadSchema
from sirius_tasks.webhooks import chat, signed
from sirius_tasks.webhooks.addresses import unseal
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
def deliver(run: Run) -> dict[str, bool]:
    try:
        return _send(run)
    except signed.Rejected as rejection:
        if run.attempt < ATTEMPTS_IF_REJECTED:
            raise
        raise PermanentError(rejection.detail, code=rejection.code) from None


@job(TEST, payload=DeliveryPayloadSchema, scope="admin", attempts=1, deadline=timedelta(hours=1), timeout=30)
def deliver_test(run: Run) -> dict[str, bool]:
    """It does not wait behind the webhook's events, and fails at once, since somebody is waiting for the outcome."""
    return _send(run)


def _send(run: Run) -> dict[str, bool]:
    # Not in run.session, whose transaction would stay open while the receiver takes its time.
    with transaction() as session:
        webhook = session.get(Webhook, run.payload["webhook"])
        address = unseal(webhook.id, webhook.sealed) if webhook else None
    event = run.payload["event"]
    if address is None:
        return {"delivered": False}  # the webhook was removed
    if address.secret:
        signed.post(address.url, address.secret, str(run.run_id), event)
    else:
        chat.send(address.url, event["summary"], run.payload["lines"])
    return {"delivered": True}
