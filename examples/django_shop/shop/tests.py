from django.db import connection
from django.db.models.signals import post_migrate
from django.dispatch import receiver
from django.test import TestCase

from shop.models import Order
from sirius_tasks import testing


@receiver(post_migrate)
def add_job_tables(**_):
    """Django makes a new database for its tests, which needs the tables of sirius-tasks too."""
    testing.migrate(connection)


class OrderTests(TestCase):
    def test_order_is_confirmed(self):
        self.client.post("/orders", {"total": "19.90"})
        testing.drain(connection)
        assert Order.objects.get().confirmed
