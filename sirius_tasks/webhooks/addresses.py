"""A webhook's address and signing secret, encrypted under a key that is not in the database."""

import os
from dataclasses import dataclass
from uuid import UUID

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from sirius_tasks.core.errors import Unavailable
from sirius_tasks.core.settings import PREFIX, get_settings

_NONCE_BYTES = 12


@dataclass(frozen=True, repr=False)
class Address:
    url: str
    secret: str | None  # None for chat and mail


def seal(webhook_id: UUID, address: Address) -> bytes:
    nonce = os.urandom(_NONCE_BYTES)
    return nonce + _cipher(webhook_id).encrypt(nonce, msgspec.json.encode(address), None)


def unseal(webhook_id: UUID, sealed: bytes) -> Address:
    try:
        opened = _cipher(webhook_id).decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None)
    except InvalidTag:
        raise Unavailable(
            f"The webhook's address does not open with this worker's {PREFIX}SECRET_KEY. Give every process the key "
            "under which the webhook was added, or remove it and add it again.",
            code="webhook_unreadable",
        ) from None
    return msgspec.json.decode(opened, type=Address)


def _cipher(webhook_id: UUID) -> AESGCM:
    derivation = HKDF(SHA256(), length=32, salt=webhook_id.bytes, info=b"sirius-tasks webhook")
    return AESGCM(derivation.derive(get_settings().require("secret_key").encode()))
