"""A webhook's address and signing secret, encrypted under a key that is not in the database."""

import os
from dataclasses import dataclass
from uuid import UUID

import msgspec
from cryptography.exceptions import InvalidTag

from sirius_tasks.core.ciphers import cipher_for
from sirius_tasks.core.errors import Unavailable
from sirius_tasks.core.settings import PREFIX

_NONCE_BYTES = 12


@dataclass(frozen=True, repr=False)
class Address:
    url: str
    secret: str | None  # None for chat and mail


def seal(webhook_id: UUID, address: Address) -> bytes:
    nonce = os.urandom(_NONCE_BYTES)
    return nonce + cipher_for("webhook", webhook_id).encrypt(nonce, msgspec.json.encode(address), None)


def unseal(webhook_id: UUID, sealed: bytes) -> Address:
    try:
        opened = cipher_for("webhook", webhook_id).decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None)
    except InvalidTag:
        raise Unavailable(
            f"The webhook's address does not open with this worker's {PREFIX}SECRET_KEY. Give every process the key "
            "under which the webhook was added, or remove it and add it again.",
            code="webhook_unreadable",
        ) from None
    return msgspec.json.decode(opened, type=Address)
