from decimal import Decimal

from django.db import connection, transaction
from django.http import JsonResponse
from django.urls import path
from django.views.decorators.http import require_POST

import shop.jobs  # noqa: F401  # with the kind imported, its payload is checked here
from shop.models import Order
from sirius_tasks import enqueue

CREDIT = 1000


@require_POST
@transaction.atomic
def place_order(request):
    order = Order.objects.create(total=Decimal(request.POST["total"]))
    job = enqueue(connection, "shop.confirm", {"order": order.id}, client="shop")
    if order.total > CREDIT:
        transaction.set_rollback(True)  # neither the order nor its job will exist
        return JsonResponse({"error": "Over the credit limit."}, status=402)
    return JsonResponse({"order": order.id, "job": job.id}, status=201)


urlpatterns = [path("orders", place_order)]
