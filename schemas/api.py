"""The bodies of the HTTP API for errors, tokens and jobs."""

from marshmallow import Schema, fields, validate


class ProblemSchema(Schema):
    title = fields.String()
    status = fields.Integer()
    code = fields.String(metadata={"description": "Stable, for programs."})
    detail = fields.String(metadata={"description": "The cause and the next step, for people."})


class TokenSchema(Schema):
    name = fields.String(required=True)
    scopes = fields.List(fields.String(), required=True)
    project = fields.String(load_default=None, validate=validate.Length(max=200))
    created_at = fields.DateTime(dump_only=True)
    revoked_at = fields.DateTime(dump_only=True, allow_none=True)


class CreatedTokenSchema(TokenSchema):
    token = fields.String()
