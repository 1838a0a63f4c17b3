"""The data of a fresh database. All its times are in 2024."""

from datetime import datetime, timedelta, timezone
from decimal import Decimal

from django.contrib.auth.models import Permission, User
from django.db.models import F, Q

from shop import planted
from shop.models import Order, Product

OPENED = datetime(2024, 3, 4, 9, 30, tzinfo=timezone.utc)
PRODUCTS = {
    "kitchen": "Apron, Bread knife, Café press, Colander, Kettle, Ladle, Steel pan, Whisk",
    "garden": "Bird house, Gloves, Hose, Rake, Shears, Steel spade, Trowel, Watering can",
    "office": "Binder, Desk lamp, Envelopes, Fountain pen, Notebook, Stapler, Steel ruler, Tape",
}
# The clerk, the product's id, the quantity and the note.
ORDERS = [
    ("alice", 7, 2, ""),
    ("bob", 3, 1, "Call first"),
    ("alice", 5, 1, "Leave at <b>Smith & Sons</b>"),
    ("alice", 7, 4, "A gift"),
    ("bob", 12, 3, ""),
    ("alice", 18, 1, "Second floor"),
]


def fill() -> None:
    allowed = Permission.objects.filter(Q(content_type__app_label="shop") | Q(codename="view_user"))
    clerks = {}
    for name in ("alice", "bob"):
        clerks[name] = User.objects.create_user(
            name, f"{name}@shop.example", "plum-Tractor-58", is_staff=True, last_login=OPENED
        )
        clerks[name].user_permissions.set(allowed)
    named = [(kind, name) for kind, names in PRODUCTS.items() for name in names.split(", ")]
    for number, (category, name) in enumerate(named, 1):
        Product.objects.create(
            name=name,
            category=category,
            price=Decimal(399 + number * 1370 % 4100) / 100,
            stock=0 if name == "Hose" else 3 + number * 7 % 40,
            archived=name == "Envelopes",
            created=OPENED + timedelta(days=number, minutes=17 * number),
        )
    for number, (clerk, product, quantity, note) in enumerate(ORDERS):
        Order.objects.create(
            clerk=clerks[clerk],
            product_id=product,
            quantity=quantity,
            note=note,
            placed=OPENED + timedelta(days=40 + 3 * number, minutes=41 * number),
        )


def plant() -> None:
    """The regressions that are in the data."""
    if planted("price"):
        Product.objects.filter(name="Colander").update(price=F("price") + Decimal("0.10"))
    if planted("status"):
        permission = Permission.objects.get(codename="view_group")
        User.objects.get(username="alice").user_permissions.add(permission)
