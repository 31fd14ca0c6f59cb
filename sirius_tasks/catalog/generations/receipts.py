"""The receipt: a note in Valkey of what we have written there, stored in the same step as each generation.

A database that was restored from a backup lacks the later generations. Without the receipt, it would take our own
writes for someone's edits.
"""

from contextlib import suppress
from dataclasses import dataclass

import msgspec
from redis import Redis
from sqlalchemy import select
from sqlalchemy.orm import Session

from sirius_tasks.catalog import keys, valkey
from sirius_tasks.catalog.generations import history
from sirius_tasks.catalog.generations.plans import Plan
from sirius_tasks.catalog.models import Watch
from sirius_tasks.catalog.sources.merge import Ownership


@dataclass(frozen=True)
class Receipt:
    marker: str  # of the generation that stored it
    valkey: str  # our id for the Valkey that holds it
    owners: dict[str, Ownership]
    written: dict[str, str]  # the digests of the envelopes and manifests whose value is ours


def make(session: Session, catalog: str, valkey_id: str, plan: Plan, marker: str) -> dict[str, bytes]:
    """The receipt's key, and its value once this plan is active."""
    digests = {
        key: digest for key, digest in history.written_by_us(session, catalog).items() if key not in plan.versions
    }
    digests |= {key: new.digest for key, new in plan.versions.items() if new and new.by_us}
    written = {key: digest for key, digest in digests.items() if keys.is_envelope(key) or keys.is_manifest(key)}
    owners = plan.change.owners_after(history.owners(session, catalog))
    return {_key(session, catalog): msgspec.json.encode(Receipt(marker, valkey_id, owners, written))}


def read_if_newer(session: Session, client: Redis, catalog: str) -> Receipt | None:
    """The receipt, if a generation stored it that the database does not have."""
    (value,) = valkey.get(client, _key(session, catalog))
    with suppress(msgspec.DecodeError):  # there is none, or someone has damaged it
        receipt = msgspec.json.decode(value or b"", type=Receipt)
        if not history.was_marker(session, catalog, receipt.marker):
            return receipt
    return None


def _key(session: Session, catalog: str) -> str:
    # The canary's id is made with the database, so it is the same in a backup and differs in another installation.
    return keys.receipt_key(catalog, str(session.scalar(select(Watch.canary))))
