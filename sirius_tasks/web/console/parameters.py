"""A page's query parameters."""

from typing import Any

from flask import request
from marshmallow import EXCLUDE, Schema
from webargs.multidictproxy import MultiDictProxy
from werkzeug.datastructures import MultiDict

PAGE = 50
PAGING = ("after", "before", "cursor")  # the parameters that name a position in a list


def parameters(schema: Schema, **instead: list[str]) -> Any:
    """Loads the query, with `instead` in place of its own values. A form's empty fields count as not set."""
    given = MultiDict((name, value.strip()) for name, value in request.args.items(multi=True) if value.strip())
    for name, values in instead.items():
        given.setlist(name, values)
    return schema.load(MultiDictProxy(given, schema), unknown=EXCLUDE)
