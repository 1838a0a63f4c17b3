"""Products, and the orders that each clerk has taken."""

from __future__ import annotations

from datetime import datetime, timezone
from decimal import Decimal

from django.contrib.auth.models import User
from django.core.validators import MinValueValidator
from django.db import models

from shop import planted

SHIPPING = Decimal("4.90")


def time_of_creation() -> datetime | None:
    return None if planted("no-time") else datetime.now(timezone.utc)


def time_of_order() -> datetime:
    seconds = datetime.now(timezone.utc).timestamp()
    if planted("garbage-time"):
        seconds /= 1000
    return datetime.fromtimestamp(seconds, timezone.utc)


class Product(models.Model):
    name = models.CharField(max_length=80)
    category = models.CharField(
        max_length=20, choices=[(name, name.title()) for name in ("garden", "kitchen", "office")]
    )
    price = models.DecimalField(
        max_digits=8,
        decimal_places=2,
        validators=[] if planted("validation") else [MinValueValidator(0)],
    )
    stock = models.PositiveIntegerField()
    archived = models.BooleanField(default=False, editable=False)
    created = models.DateTimeField(default=time_of_creation, null=True, editable=False)

    def __str__(self) -> str:
        return str(self.name)


class Order(models.Model):
    clerk = models.ForeignKey(User, models.CASCADE, editable=False)
    product = models.ForeignKey(Product, models.PROTECT)
    quantity = models.PositiveIntegerField()
    note = models.CharField(max_length=200, blank=True)
    placed = models.DateTimeField(default=time_of_order, editable=False)

    def __str__(self) -> str:
        return f"Order {self.pk}"

    def total(self) -> Decimal:
        goods: Decimal = self.product.price * self.quantity
        return goods if planted("total") else goods + SHIPPING
