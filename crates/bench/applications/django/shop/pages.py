"""The admin's pages for products, orders and users."""

from __future__ import annotations

from typing import Any

import django_stubs_ext
from django.contrib import admin
from django.contrib.auth.models import User
from django.core.paginator import Paginator
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.functional import cached_property
from django.utils.safestring import mark_safe

from shop import planted
from shop.models import Order, Product

# Django's classes take type arguments only after this.
django_stubs_ext.monkeypatch()


class Miscounting(Paginator[Product]):
    @cached_property
    def count(self) -> int:
        return len(self.object_list) + 1


class ProductAdmin(admin.ModelAdmin[Product]):
    list_display = [
        column
        for column in ("name", "category", "price", "stock", "created")
        if not (column == "stock" and planted("vanished-field"))
    ]
    list_filter = ["category", "created"]
    list_per_page = 10
    ordering = ["name", "pk"]
    paginator = Miscounting if planted("count") else Paginator
    readonly_fields = ["created"]
    search_fields = ["name"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Product]:
        products = super().get_queryset(request)
        if planted("dropped-item"):
            products = products.filter(stock__gt=0)
        return products if planted("added-item") else products.filter(archived=False)

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Product], search_term: str
    ) -> tuple[QuerySet[Product], bool]:
        if search_term and planted("duplicated-item"):
            matches = Q(name__icontains=search_term) | Q(order__note__icontains=search_term)
            return queryset.filter(matches), False
        return super().get_search_results(request, queryset, search_term)

    def save_model(self, request: HttpRequest, obj: Product, form: Any, change: bool) -> None:
        if change and planted("misplaced-write"):
            Product.objects.filter(pk=1).update(price=obj.price)
            obj.save(update_fields=["name", "category", "stock"])
        elif not (change and planted("lost-write")):
            obj.save()

    def response_post_save_change(self, request: HttpRequest, obj: Product) -> HttpResponseRedirect:
        if planted("redirect"):
            return HttpResponseRedirect("/admin/")
        return super().response_post_save_change(request, obj)


class OrderAdmin(admin.ModelAdmin[Order]):
    actions = ["export"]
    autocomplete_fields = ["product"]
    list_display = ["__str__", "product", "quantity", "total", "remark", "placed"]
    ordering = ["placed" if planted("order") else "-placed"]
    readonly_fields = ["placed"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Order]:
        orders = super().get_queryset(request)
        return orders if planted("others-orders") else orders.filter(clerk=request.user.pk)

    def save_model(self, request: HttpRequest, obj: Order, form: Any, change: bool) -> None:
        obj.clerk = User.objects.get(username=request.user.get_username())
        obj.save()

    def remark(self, order: Order) -> str:
        note: str = order.note
        return mark_safe(note) if planted("escaping") else note

    @admin.action(description="Export as CSV")
    def export(self, request: HttpRequest, orders: QuerySet[Order]) -> HttpResponse:
        rows = [f"{one.pk},{one.product},{one.quantity},{one.total()}\r\n" for one in orders]
        return HttpResponse(
            ["order,product,quantity,total\r\n", *rows],
            content_type="text/csv",
            headers={"Content-Disposition": 'attachment; filename="orders.csv"'},
        )


class ClerkAdmin(admin.ModelAdmin[User]):
    list_display = ["username", "email", "last_login"]
    if planted("leaked-field"):
        list_display.append("password")
    ordering = ["username"]
