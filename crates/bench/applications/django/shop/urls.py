"""The admin, and the product picker of its order form."""

from __future__ import annotations

from typing import Any, Callable

from django.contrib import admin
from django.contrib.admin.views.autocomplete import AutocompleteJsonView
from django.contrib.auth.models import Group, User
from django.http import HttpRequest, HttpResponse
from django.urls import path

from shop import planted
from shop.models import Order, Product
from shop.pages import ClerkAdmin, OrderAdmin, ProductAdmin


class Picker(AutocompleteJsonView):
    def serialize_result(self, obj: Any, to_field_name: str) -> dict[str, Any]:
        result = super().serialize_result(obj, to_field_name)
        return {**result, "id": obj.pk} if planted("type") else result


class Site(admin.AdminSite):
    site_header = "Shop"

    def admin_view(self, view: Callable[..., Any], cacheable: bool = False) -> Any:
        return super().admin_view(view, cacheable or planted("caching-header"))

    def autocomplete_view(self, request: HttpRequest) -> HttpResponse:
        response: Any = Picker.as_view(admin_site=self)(request)
        assert isinstance(response, HttpResponse)
        return response


site = Site()
site.register(Product, ProductAdmin)
site.register(Order, OrderAdmin)
site.register(User, ClerkAdmin)
site.register(Group)
urlpatterns = [path("admin/", site.urls)]
