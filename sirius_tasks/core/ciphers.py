"""Keys for what is stored encrypted. They derive from SECRET_KEY, which is not in the database."""

from uuid import UUID

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from sirius_tasks.core.settings import get_settings


def cipher_for(purpose: str, id: UUID) -> AESGCM:
    """A cipher whose key belongs to this one object. Stored data stops opening if its `purpose` is renamed."""
    derivation = HKDF(SHA256(), length=32, salt=id.bytes, info=f"sirius-tasks {purpose}".encode())
    return AESGCM(derivation.derive(get_settings().require("secret_key").encode()))
