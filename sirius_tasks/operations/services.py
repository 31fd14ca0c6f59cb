"""Calls a health endpoint of the scanner or the web server."""

import ssl

import httpx

TIMEOUT_SECONDS = 3


def ask_service(url: str, path: str = "/healthz") -> httpx.Response:
    # Loading the certificate authorities takes longer than the request, and plain HTTP needs none.
    verify = url.startswith("https") or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return httpx.get(url.rstrip("/") + path, timeout=TIMEOUT_SECONDS, verify=verify, trust_env=False).raise_for_status()
