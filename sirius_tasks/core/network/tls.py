"""TLS options for kombu, which by default verifies no certificate on rediss:// and no host name on amqps://."""

import ssl
from typing import Any
from urllib.parse import urlsplit


def verified_tls(url: str | None) -> dict[str, Any] | None:
    """kombu's `ssl` option for a broker's URL. A private authority is trusted through SSL_CERT_FILE."""
    parts = urlsplit(url or "")
    if parts.scheme == "rediss":
        return {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}
    if parts.scheme == "amqps":
        return {"cert_reqs": ssl.CERT_REQUIRED, "server_hostname": parts.hostname}
    return None
