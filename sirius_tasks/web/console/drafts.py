"""Keeps a form that could not be saved, through an error page or a new sign-in, so that nothing typed is lost."""

import re
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlencode, urlsplit

from flask import request
from werkzeug.exceptions import HTTPException
from werkzeug.urls import iri_to_uri

_OWN_PAGE = re.compile(r"/(?![/\\]|sign-in|sign-out)[!-~]*")


@dataclass(frozen=True)
class Draft:
    action: str  # empty if the form may have come from another site: it is then shown, but cannot be sent again
    fields: list[tuple[str, str]]

    @property
    def body(self) -> str:
        return urlencode(self.fields, errors="replace")

    def get(self, name: str) -> str:
        return dict(self.fields).get(name, "")


def current_draft() -> Draft | None:
    """The form that this request sent, or the one that the sign-in form carried along."""
    if request.method != "POST":
        return None
    with suppress(HTTPException):  # the body was too large, or broke off
        if request.blueprint != "console.access":
            fields = [each for each in request.form.items(multi=True) if each[0] != "csrf_token"]
            return Draft(own_page(_path_of(request.url)) if _is_from_our_page() else "", fields)
        if "draft" in request.form:
            fields = parse_qsl(request.form["draft"], keep_blank_values=True)
            return Draft(own_page(request.form.get("draft_action", "")) if _is_from_our_page() else "", fields)
    return None


def page_to_return_to() -> str:
    """The page that the browser asked for, or the one on which it filled in the form."""
    if request.method != "POST":
        return own_page(request.args.get("next") or _path_of(request.url))
    with suppress(HTTPException, ValueError):
        signing_in = request.endpoint == "console.access.sign_in"
        return own_page(request.form.get("next", "") if signing_in else _path_of(request.referrer or ""))
    return ""


def own_page(address: str) -> str:
    """The address if it is a path on this server, else "". Anything else would make us an open redirect."""
    return address if _OWN_PAGE.fullmatch(address) else ""


def _is_from_our_page() -> bool:
    if site := request.headers.get("Sec-Fetch-Site"):
        return site == "same-origin"
    # Browsers send that header only over HTTPS and to localhost.
    return request.origin is None or request.origin.partition("://")[2] == request.host


def _path_of(url: str) -> str:
    parts = urlsplit(iri_to_uri(url))
    return f"{parts.path}?{parts.query}".rstrip("?")
