"""Celery's result backend, in PostgreSQL. What a task stores as it ends commits with its job's completion."""

from collections.abc import Sequence
from typing import Any

import msgspec
from celery import states
from celery.result import GroupResult, result_from_tuple
from celery.utils.functional import _regen
from kombu.utils.encoding import ensure_bytes

from sirius_tasks.jobs.celery.adopted import chords, destination
from sirius_tasks.jobs.celery.adopted.messages import TooLarge, check_size
from sirius_tasks.jobs.celery.adopted.names import name_of
from sirius_tasks.jobs.celery.polling import Meta, PollingBackend
from sirius_tasks.jobs.store.adopted import reading
from sirius_tasks.jobs.store.adopted.writes import Part, Result, Writes, group_key


class Backend(PollingBackend):
    supports_autoexpire = supports_result_compression = supports_failure_expires = True

    def __init__(self, app: Any, **options: Any) -> None:
        super().__init__(app, **options)
        self.name = name_of(app)

    def as_uri(self, include_password: bool = False) -> str:
        return "sirius-tasks (PostgreSQL)"

    # Results

    def mark_as_failure(self, task_id: Any, *arguments: Any, **options: Any) -> None:
        if (traced := destination.TRACED.get()) and traced.job.task_id == str(task_id):
            traced.take_back_success()
        super().mark_as_failure(task_id, *arguments, **options)

    def _store_result(
        self, task_id: Any, result: Any, state: str, traceback: str | None = None, request: Any = None, **_: Any
    ) -> None:
        meta = self._get_result_meta(result=result, state=state, traceback=traceback, request=request)
        failure_expires = self.app.conf.get("result_failure_expires") if state == states.FAILURE else None
        seconds = self.expires if failure_expires is None else self.prepare_expires(failure_expires)
        meta["task_id"] = str(task_id)
        try:
            row = self._row(str(task_id), state, meta, seconds)
        except TooLarge:  # `result_extended` adds the arguments, which must not cost the task its result
            meta |= dict.fromkeys(meta.keys() & {"args", "kwargs"})
            row = self._row(str(task_id), state, meta, seconds)
        row.chord = getattr(request, "chord", None) and request.group
        traced = destination.TRACED.get()
        if traced and not traced.is_following and traced.job.task_id == row.key:
            # A frozen worker that wakes must not put its progress in place of the task's outcome.
            row.job, row.in_attempt = traced.job.id, traced.job.attempt
        destination.write(self.name, lambda writes: writes.add_result(row), is_call=False)

    def _row(self, key: str, state: str, value: object, seconds: float | None) -> Result:
        encoded = ensure_bytes(self.encode(value))
        check_size("The result", encoded)
        return Result(key, state, encoded, seconds or None)

    def _read(self, keys: Sequence[str]) -> dict[str, bytes]:
        rows = destination.run(reading.RESULTS, app=self.name, keys=msgspec.json.encode(keys).decode())
        found = {row.key: bytes(row.value) for row in rows}
        if held := destination.followers(self.name):
            found |= {key: held.results[key].value for key in keys if key in held.results}
        return found

    def read_metas(self, task_ids: Sequence[str]) -> dict[str, Meta]:
        return {id: self.decode_result(value) for id, value in self._read(task_ids).items()}

    def task_result_exists(self, task_id: Any) -> bool:
        return bool(self._read([str(task_id)]))

    def _forget(self, task_id: Any) -> None:
        destination.run(reading.FORGET, app=self.name, key=str(task_id))

    def before_waiting(self, task_ids: Sequence[str]) -> None:
        destination.refuse_to_wait_in_vain(task_ids)

    # Groups

    def _save_group(self, group_id: Any, result: Any, chord: str | None = None) -> Any:
        row = self._row(group_key(group_id), states.SUCCESS, result.as_tuple(), self.expires)
        row.chord = chord
        destination.write(self.name, lambda writes: writes.add_result(row), is_call=chord is not None)
        return result

    def _restore_group(self, group_id: Any) -> Meta | None:
        for value in self._read([group_key(group_id)]).values():
            return {"result": result_from_tuple(self.decode(value), self.app)}
        return None

    def _delete_group(self, group_id: Any) -> None:
        self._forget(group_key(group_id))

    # Chords

    def apply_chord(self, header_result_args: Any, body: Any, **_: Any) -> None:
        """Stores the chord's header only if it has nested groups, whose results must keep their shape."""
        if not isinstance(header_result_args[1], _regen):
            header = self.app.GroupResult(*header_result_args)
            if any(isinstance(each, GroupResult) for each in header.results):
                self._save_group(header.id, header, chord=header.id)

    def set_chord_size(self, group_id: str, chord_size: int) -> None:
        destination.write(self.name, lambda writes: writes.sizes.update({group_id: chord_size}))

    def add_to_chord(self, group_id: str, result: Any) -> None:
        destination.write(self.name, lambda writes: writes.add_part(Part(group_id, result.id)))

    def on_chord_part_return(self, request: Any, state: str, result: Any, **_: Any) -> None:
        if not (request.group and request.id):
            return
        value = ensure_bytes(self.encode([state, self.encode_result(result, state)]))
        check_size("The result", value)
        part, join = Part(request.group, request.id, request.group_index, value), chords.join_call(self.app, request)

        def add(writes: Writes) -> None:
            writes.add_part(part)
            writes.joins[part.chord] = join

        destination.write(self.name, add, is_call=False)
