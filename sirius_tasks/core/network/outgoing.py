"""What our HTTP requests to other people's servers have in common."""

from urllib.parse import urlsplit

import httpx


def uses_proxy(url: str) -> bool:
    """A proxy that the environment names could not reach this host's loopback."""
    return urlsplit(url).hostname not in ("127.0.0.1", "::1", "localhost")


def describe_failure(error: httpx.HTTPError) -> str:
    """Completes a sentence about the server. It quotes neither the address nor anything that the server sent."""
    if isinstance(error, httpx.ConnectError):
        return f"is out of reach: {str(error).rstrip('.')}"
    if isinstance(error, httpx.TimeoutException):
        return "did not answer in time"
    return f"gave no valid answer ({type(error).__name__})"
