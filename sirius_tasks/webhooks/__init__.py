"""Tells other systems and people what has happened. Call `emit` in the transaction that makes it happen."""

from sirius_tasks.schemas.webhooks import EventType
from sirius_tasks.webhooks.events import MAX_LISTED, emit, is_wanted

__all__ = ["MAX_LISTED", "EventType", "emit", "is_wanted"]
