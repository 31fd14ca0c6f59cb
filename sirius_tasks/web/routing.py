"""The blueprint that API modules build on."""

from typing import Any

import flask_smorest
from flask import Request
from marshmallow import RAISE
from webargs.flaskparser import FlaskParser

from sirius_tasks.web.screening import json_body


class _Parser(FlaskParser):
    def load_json(self, req: Request, schema: Any) -> Any:
        return json_body()


_PARSER = _Parser()
# A misspelt filter that is ignored would select everything.
_PARSER.DEFAULT_UNKNOWN_BY_LOCATION = {**FlaskParser.DEFAULT_UNKNOWN_BY_LOCATION, "query": RAISE, "querystring": RAISE}


class Blueprint(flask_smorest.Blueprint):  # type: ignore[misc]
    """flask-smorest's, with screened JSON bodies, and with unknown query parameters refused."""

    ARGUMENTS_PARSER = _PARSER
