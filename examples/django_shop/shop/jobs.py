from marshmallow import Schema, fields
from sqlalchemy import text

from sirius_tasks import Run, job


class Confirmation(Schema):
    order = fields.Integer(required=True)
    total = fields.Decimal(required=True)


@job("shop.confirm", payload=Confirmation)
def confirm(run: Run) -> dict[str, object]:
    # Only run.session commits together with the job. Writes through Django's ORM would happen at least once.
    run.session.execute(text("UPDATE shop_order SET confirmed = true WHERE id = :order"), run.payload)
    return {"charged": run.payload["total"]}
