"""The messages that tell Sirius's agents to read the templates again."""

from marshmallow import EXCLUDE, Schema, fields, validate

from sirius_tasks.schemas.storage import Timestamp

SYNC_QUEUE = "agent.template.sync.jobs"
LEGACY_QUEUE = "engine.commands"
LEGACY_COMMANDS = {"upload": "internal:template upload", "delete": "internal:template delete"}


class NotifyAgentsSchema(Schema):
    class Meta:
        unknown = EXCLUDE

    action = fields.String(required=True, validate=validate.OneOf(["notify_agents"]))
    template_id = fields.String()
    triggered_by = fields.String(required=True)
    timestamp = Timestamp(required=True)
    job_id = fields.String(required=True)


class EngineCommandSchema(Schema):
    command = fields.String(required=True, validate=validate.OneOf(list(LEGACY_COMMANDS.values())))
    template_id = fields.String(required=True)
    timestamp = Timestamp(required=True)
