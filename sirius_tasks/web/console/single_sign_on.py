"""Asks an OpenID Connect provider who is signing in. Authlib runs the protocol and checks the ID token."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from typing import Any, cast

import httpx
import requests
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.flask_client import FlaskIntegration, FlaskOAuth2App
from authlib.integrations.requests_client import OAuth2Session
from flask import request, session
from joserfc.errors import JoseError

from sirius_tasks.core.errors import Unauthorized
from sirius_tasks.core.links import console_link
from sirius_tasks.core.logging import get_logger
from sirius_tasks.core.network.outgoing import FAILURES, connection_options, describe_failure
from sirius_tasks.core.settings import get_settings
from sirius_tasks.core.text import storable

TIMEOUT_SECONDS = 10

_MAX_RETURN_TO = 500  # it waits in the cookie, and browsers drop one of over 4 KiB
_LABEL_CLAIMS = ("email", "preferred_username", "name", "sub")

log = get_logger(__name__)


@dataclass(frozen=True)
class Identity:
    issuer: str
    subject: str
    label: str
    groups: list[str]


def start(callback_path: str, return_to: str) -> str:
    """The provider's address to send the browser to. The state, the nonce and PKCE's verifier go into the cookie."""
    with _provider() as provider:
        offered = provider.server_metadata.get("scopes_supported") or ()
        # Some providers give the groups only for a scope of the claim's name, and others refuse unknown scopes.
        for_groups = [name for name in (get_settings().oidc_groups_claim,) if name in offered]
        callback = console_link(callback_path)
        begun = provider.create_authorization_url(callback, scope=" ".join(["openid", "profile", "email", *for_groups]))
        kept = return_to if len(return_to) <= _MAX_RETURN_TO else ""
        provider.save_authorize_data(redirect_uri=callback, return_to=kept, **begun)
        return str(begun["url"])


def finish() -> tuple[Identity, str]:
    """Takes the provider's answer from the request. Returns who it is, and the page that they first asked for."""
    begun = FlaskIntegration("oidc").get_state_data(session, request.args.get("state"))
    if not begun:
        raise Unauthorized("This sign-in was not started in this browser, or is too old. Sign in again.")
    with _provider() as provider:
        claims = provider.authorize_access_token().get("userinfo")
    if not claims or not isinstance(claims["sub"], str) or storable(claims["sub"]) != claims["sub"]:
        raise Unauthorized("The sign-in provider sent no ID token with a subject. Allow this client the scope openid.")
    given = claims.get(get_settings().oidc_groups_claim)
    groups = [storable(name) for name in (given if isinstance(given, list) else [given]) if isinstance(name, str)]
    label = next((str(claims[name]) for name in _LABEL_CLAIMS if claims.get(name)), "")
    return Identity(claims["iss"], claims["sub"], label, groups), begun["return_to"]


@contextmanager
def _provider() -> Iterator[FlaskOAuth2App]:
    """Reads the provider's description anew for each step, so that a change of its keys needs no restart."""
    settings = get_settings()
    issuer = settings.require("oidc_issuer")
    provider = _Provider(
        FlaskIntegration("oidc"),
        "oidc",
        client_id=settings.oidc_client_id,
        client_secret=settings.oidc_client_secret,
        issuer=issuer,
        server_metadata_url=issuer.rstrip("/") + "/.well-known/openid-configuration",
        client_kwargs={"code_challenge_method": "S256"},
    )
    try:
        methods = provider.load_server_metadata().get("token_endpoint_auth_methods_supported")
        if methods and "client_secret_basic" not in methods:
            provider.client_kwargs["token_endpoint_auth_method"] = "client_secret_post"
        yield provider
    except FAILURES as error:
        raise _refusal(f"The sign-in provider {describe_failure(error)}.", error) from None
    except (AuthlibBaseError, JoseError) as error:
        # Only its code, if it came in the address, where anyone can write a description.
        cause = re.sub(r"\W", "", str(error.error))[:50] if "error" in request.args else str(error)[:300]
        raise _refusal(f"The sign-in was refused ({cause}).", error) from None
    except (requests.RequestException, ValueError) as error:
        raise _refusal("The sign-in provider gave no valid answer. Check SIRIUS_TASKS_OIDC_ISSUER.", error) from None


def _refusal(detail: str, error: Exception) -> Unauthorized:
    log.warning("sign-in failed", detail=detail, error=type(error).__name__)
    return Unauthorized(detail)


class _Session(OAuth2Session):
    def send(self, request: requests.PreparedRequest, **_: Any) -> requests.Response:
        """Authlib calls through `requests`. This gives its calls the proxy and authorities of all our others."""
        url, headers, body = str(request.url), cast(dict[str, str], request.headers), cast(str | None, request.body)
        with httpx.Client(**connection_options(url), timeout=TIMEOUT_SECONDS) as http:
            answer = http.request(str(request.method), url, headers=headers, content=body)
        response = requests.Response()
        response.url, response.status_code, response.raw = url, answer.status_code, BytesIO(answer.content)
        return response


class _Provider(FlaskOAuth2App):
    client_cls = _Session
