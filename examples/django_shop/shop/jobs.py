from marshmallow import Schema, fields
from sqlalchemy import text

from shop.models import Order
from sirius_tasks import Run, job


class Confirmation(Schema):
    order = fields.Integer(required=True)


@job("shop.confirm", payload=Confirmation)
def confirm(run: Run) -> dict[str, object]:
    order = Order.objects.get(id=run.payload["order"])
    # Only run.session commits together with the job. Writes through Django's ORM would happen at least once.
    run.session.execute(text("UPDATE shop_order SET confirmed = true WHERE id = :order"), run.payload)
    return {"charged": order.total}
