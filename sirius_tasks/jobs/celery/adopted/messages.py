"""A Celery message as a job holds it. The body stays encoded until a pool process runs the task."""

import base64
import zlib
from collections.abc import Mapping
from datetime import datetime
from json import JSONDecoder
from typing import Any, Self

from celery.utils.time import maybe_iso8601, maybe_make_aware
from kombu import serialization
from kombu.common import Broadcast
from kombu.exceptions import EncodeError
from kombu.utils import json
from msgspec import Struct, structs

from sirius_tasks.core.errors import Refused
from sirius_tasks.core.text import storable
from sirius_tasks.jobs import json_limits
from sirius_tasks.jobs.store.adopted.writes import Call
from sirius_tasks.jobs.store.submitting.insertion import new_ids

MAX_BYTES = 16 << 20
# Celery's own words around the arguments or the result do not count.
_ENVELOPE_BYTES = 64 << 10
MAX_NAME_LENGTH = 500
_MAX_SHOWN = 1024
_MAX_PRIORITY = 255
PROPERTIES = (
    *("app_id", "correlation_id", "delivery_mode", "expiration", "message_id", "priority", "reply_to", "timestamp"),
    *("type", "user_id"),
)
# A job's row is rewritten at each step of its life, so its message is compressed. These are zlib's preset dictionary:
# what most messages have in common. Stored messages cannot be read without exactly these bytes.
_USUAL_WORDS = (
    b'{"headers": {"lang": "py", "task": "", "id": "", "shadow": null, "eta": null, "expires": null, "group": null, '
    b'"group_index": null, "retries": 0, "timelimit": [null, null], "root_id": "", "parent_id": null, '
    b'"argsrepr": "()", "kwargsrepr": "{}", "origin": "gen", "ignore_result": false, "replaced_task_nesting": 0, '
    b'"stamped_headers": null, "stamps": {}}, "content_type": "application/json", "content_encoding": "utf-8", '
    b'"properties": {"correlation_id": "", "delivery_mode": 2, "reply_to": ""}, '
    b'"delivery_info": {"exchange": "", "routing_key": "celery"}}\n'
    b'[[], {}, {"callbacks": null, "errbacks": null, "chain": null, "chord": null}]'
)
_ENVELOPES = JSONDecoder(object_hook=json.object_hook)


class TooLarge(Refused, EncodeError):  # type: ignore[misc]
    """An EncodeError, so that Celery fails the task whose result it is, and calls its error callbacks."""

    code = "message_too_large"


def check_size(what: str, encoded: bytes) -> None:
    if len(encoded) > MAX_BYTES + _ENVELOPE_BYTES:
        raise TooLarge(f"{what} has {len(encoded):,} bytes, and the limit is 16 MiB. Keep large data elsewhere.")


class Message(Struct):
    headers: dict[str, Any]
    body: bytes
    content_type: str | None
    content_encoding: str | None
    properties: dict[str, Any] = {}
    delivery_info: dict[str, Any] = {}

    @classmethod
    def encoding(cls, body: object, serializer: str, **rest: Any) -> Self:
        content_type, content_encoding, data = serialization.dumps(body, serializer=serializer)
        data = data.encode(content_encoding) if isinstance(data, str) else data
        return cls(body=data, content_type=content_type, content_encoding=content_encoding, **rest)

    @classmethod
    def from_text(cls, text: str) -> Self:
        envelope, _, body = zlib.decompressobj(zdict=_USUAL_WORDS).decompress(base64.b64decode(text)).partition(b"\n")
        return cls(body=body, **_ENVELOPES.raw_decode(envelope.decode())[0])

    def as_text(self) -> str:
        """A line of JSON and then the body, compressed, in Base64."""
        envelope = json.dumps({name: value for name, value in structs.asdict(self).items() if name != "body"})
        packer = zlib.compressobj(level=1, memLevel=4, zdict=_USUAL_WORDS)
        return base64.b64encode(packer.compress(f"{envelope}\n".encode() + self.body) + packer.flush()).decode()

    def decode(self, app: Any) -> Any:
        """Decodes the body. Call it only in a pool process, since a pickled body runs code."""
        return serialization.loads(self.body, self.content_type, self.content_encoding, accept=app.amqp.accepted)

    def as_call(self, app: Any, queue: str, low_is_first: bool) -> Call:
        """`low_is_first` is the direction of priorities on the app's broker."""
        headers = self.headers
        name, task_id = _checked_name(headers["task"], "name"), _checked_name(headers["id"], "id")
        priority = min(max(int(self.properties.get("priority") or 0), 0), _MAX_PRIORITY)
        shown = self._shown()
        if isinstance(app.amqp.queues.get(queue), Broadcast):
            shown["broadcast"] = True
        return Call(
            id=new_ids(1)[0],
            kind=name,
            queue=_checked_name(queue, "queue"),
            task_id=task_id,
            payload=json_limits.encode(shown, "payload", Refused),
            message=self.as_text(),
            priority=-priority if low_is_first else priority,
            eta=_time(app, headers.get("eta")),
            expires=_time(app, headers.get("expires")),
            is_in_a_group=bool(headers.get("group")),
        )

    def _shown(self) -> dict[str, Any]:
        """The arguments as Celery shows them, so what a sender hides with `argsrepr` stays hidden."""
        headers = self.headers
        shown: dict[str, Any] = {
            name: str(headers.get(f"{name}repr") or "")[:_MAX_SHOWN] for name in ("args", "kwargs")
        }
        shown |= {name: str(headers[name]) for name in ("root_id", "parent_id", "shadow") if headers.get(name)}
        if retries := headers.get("retries"):
            shown["retries"] = int(retries)
        if stamps := stamps_of(headers.get("stamps") or {}):
            shown["stamps"] = stamps
        return shown


def stamps_of(stamps: Mapping[str, Any]) -> list[dict[str, str]]:
    """Flattens the stamps to one entry for each stamp and value."""
    return [
        {"stamp": storable(str(stamp)), "value": storable(str(value))}
        for stamp, values in stamps.items()
        for value in (values if isinstance(values, list | tuple) else [values])
        if value is not None
    ]


def _checked_name(value: object, what: str) -> str:
    text = str(value)
    if not (0 < len(text) <= MAX_NAME_LENGTH and text.isprintable()):
        raise Refused(f"A task's {what} must be 1 to {MAX_NAME_LENGTH} printable characters.")
    return text


def _time(app: Any, value: object) -> datetime | None:
    time: datetime | None = maybe_make_aware(maybe_iso8601(value), app.timezone) if value else None
    return time
