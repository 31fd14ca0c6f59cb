"""A page's query parameters."""

from typing import Any

from flask import request
from marshmallow import EXCLUDE, Schema
from webargs.multidictproxy import MultiDictProxy
from werkzeug.datastructures import MultiDict

PAGE = 50
PAGING = ("after", "before", "cursor")  # the parameters that name a position in a list


def parameters(schema: Schema) -> Any:
    """A browser also sends the fields of a form that were left empty: those are not set."""
    given = MultiDict((name, value.strip()) for name, value in request.args.items(multi=True) if value.strip())
    return schema.load(MultiDictProxy(given, schema), unknown=EXCLUDE)
