"""The storage contract as JSON Schema, for readers in other languages. It is generated from the Marshmallow schemas."""

import json
from collections.abc import Callable
from typing import Any

from apispec import APISpec
from apispec.ext.marshmallow import MarshmallowPlugin
from marshmallow import Schema

from sirius_tasks.catalog import keys
from sirius_tasks.schemas import messages, storage

_VALUES: dict[str, storage.Codec[Any]] = {
    keys.template_key("<id>", is_custom=False): storage.TEMPLATE,
    keys.template_key("<id>", is_custom=True): storage.TEMPLATE,
    keys.template_meta_key("<id>"): storage.TEMPLATE_META,
    keys.TEMPLATE_MANIFEST: storage.TEMPLATE_MANIFEST,
    keys.script_key("<id>"): storage.SCRIPT,
    keys.script_meta_key("<id>"): storage.SCRIPT_META,
    keys.NSE_MANIFEST: storage.SCRIPT_MANIFEST,
    keys.NSE_REPO_MANIFEST: storage.REPOSITORY_LIST,
}
_FREE_FORM = {
    keys.template_version_key("<id>"): {
        "description": "Plain text.",
        "type": "string",
        "pattern": "^sha256:[0-9a-f]{64}$",
    },
    keys.TEMPLATE_REPO_MANIFEST: {"description": "A repository's repository-manifest.json.", "type": "object"},
}


def contract_schema() -> dict[str, Any]:
    """`x-keys` gives each key's schema as we write it and as we read it, and `x-queues` each queue's."""
    plugin = MarshmallowPlugin()
    spec = APISpec("contract", storage.CONTRACT_VERSION, "3.1.0", plugins=[plugin])
    assert plugin.converter
    refer: Callable[[Schema], Any] = plugin.converter.resolve_nested_schema
    by_key = {key: {"written": refer(codec.written), "read": refer(codec.read)} for key, codec in _VALUES.items()}
    document: dict[str, Any] = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "The Sirius storage contract",
        "x-version": storage.CONTRACT_VERSION,
        "x-keys": by_key | {key: {"written": shape, "read": shape} for key, shape in _FREE_FORM.items()},
        "x-queues": {
            messages.SYNC_QUEUE: refer(messages.NotifyAgentsSchema()),
            messages.LEGACY_QUEUE: refer(messages.EngineCommandSchema()),
        },
        "$defs": spec.to_dict()["components"]["schemas"],
    }
    script_fields = document["$defs"]["ScriptRecordAsRead"]["properties"]
    script_fields["updated_at"] = script_fields["updatedAt"]  # the schema renames it before it loads
    schema: dict[str, Any] = json.loads(
        json.dumps(document, sort_keys=True).replace("#/components/schemas/", "#/$defs/")
    )
    return schema
