"""A job kind of one's own.

PYTHONPATH=examples/kinds SIRIUS_TASKS_IMPORTS=word_count sirius-tasks up
sirius-tasks jobs submit words.count '{"text": "so it goes"}'
"""

from marshmallow import Schema, fields

from sirius_tasks import Run, job


class Text(Schema):
    text = fields.String(required=True)


@job("words.count", payload=Text)
def count_words(run: Run) -> dict[str, int]:
    return {"words": len(run.payload["text"].split())}
