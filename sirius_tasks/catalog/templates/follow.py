"""Keeps a folder equal to the catalog's templates, on the local stack. Unlike a real agent, it also deletes files."""

import hashlib
import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from marshmallow import ValidationError

from sirius_tasks.catalog import keys, store, valkey
from sirius_tasks.catalog.draft import as_document
from sirius_tasks.catalog.errors import UnreadableRecord
from sirius_tasks.catalog.notifications import queues
from sirius_tasks.catalog.sources.files import replace_file
from sirius_tasks.catalog.templates.records import read_envelope
from sirius_tasks.core.errors import Refused
from sirius_tasks.core.settings import Settings
from sirius_tasks.schemas.messages import SYNC_QUEUE
from sirius_tasks.schemas.storage import TEMPLATE_ID

_POLL_SECONDS = 0.1


class NotPrivate(Refused):
    code = "not_private_stack"


def follow(settings: Settings, folder: Path) -> Iterator[dict[str, Any]]:
    """Brings the folder up to date at the start and after each notification, and yields what each time did."""
    mirror = _Mirror(folder.resolve(), Path(settings.require("home")), settings.require("valkey_url"))
    yield mirror.update(None)
    while True:
        try:
            with queues.connect(settings.require("notify_url")) as connection:
                queues.declare(connection, SYNC_QUEUE)
                # Poll instead of consuming. Any consumer is then someone else, such as Sirius on the same broker.
                while not queues.has_consumer(connection, SYNC_QUEUE):
                    if message := connection.default_channel.basic_get(SYNC_QUEUE, no_ack=True):
                        yield mirror.update(as_document(message.body))
                    else:
                        time.sleep(_POLL_SECONDS)
            raise NotPrivate(
                f"Someone else consumes {SYNC_QUEUE} on this broker, and follow would take their messages."
            )
        except (queues.BrokerDown, valkey.ValkeyDown):
            time.sleep(1)
            # A notification may have been taken and not handled, so compare the folder anyway.
            with suppress(valkey.ValkeyDown):
                if any((done := mirror.update(None))[name] for name in ("written", "removed")):
                    yield done


class _Mirror:
    """The followed folder. It may hold the user's files, so we note ours in the stack's home and remove only those."""

    def __init__(self, folder: Path, home: Path, valkey_url: str) -> None:
        self.folder, self.valkey_url = folder, valkey_url
        self.memory = home / "followed" / hashlib.sha256(os.fsencode(folder)).hexdigest()[:32]

    def update(self, notification: dict[str, Any] | None) -> dict[str, Any]:
        wanted, skipped = self._templates()
        ours = set(json.loads(self.memory.read_bytes())) if self.memory.exists() else set()
        replace_file(self.memory, json.dumps(sorted(ours | wanted.keys())).encode())
        self.folder.mkdir(parents=True, exist_ok=True)
        written = [each for each, content in wanted.items() if replace_file(self.folder / f"{each}.yaml", content)]
        removed = sorted(ours - wanted.keys() - set(skipped))
        for template_id in removed:
            (self.folder / f"{template_id}.yaml").unlink(missing_ok=True)
        replace_file(self.memory, json.dumps(sorted((ours | wanted.keys()) - set(removed))).encode())
        return {
            "notification": notification,
            "templates": len(wanted),
            "written": written,
            "removed": removed,
            "skipped": skipped,
        }

    def _templates(self) -> tuple[dict[str, bytes], list[str]]:
        wanted, skipped = {}, []
        with valkey.connect(self.valkey_url) as client:
            for template_id in store.template_ids(client):
                try:
                    TEMPLATE_ID(template_id)
                    names = [keys.template_key(template_id, is_custom) for is_custom in (True, False)]
                    for key, value in zip(names, valkey.get(client, *names), strict=True):
                        if value and template_id not in wanted:
                            wanted[template_id] = read_envelope(key, value).content
                except (ValidationError, UnreadableRecord):
                    skipped.append(template_id)
        return wanted, skipped
