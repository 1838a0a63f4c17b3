"""A clerk's visit to Django's admin, in a browser: clerk.py URL PASSWORD. It can be repeated."""

from __future__ import annotations

import sys
from urllib.parse import urlencode, urljoin

from client import Answer, Client

PRODUCTS = "/admin/shop/product/"
ORDERS = "/admin/shop/order/"


def submit(browser: Client, page: Answer, to: str = "", **fields: str | list[str]) -> Answer:
    token = page.find(r'name="csrfmiddlewaretoken" value="(\w+)"')
    headers = {
        "Content-Type": "application/x-www-form-urlencoded",
        "Origin": browser.origin,
        "Referer": page.url,
    }
    body = urlencode({"csrfmiddlewaretoken": token, **fields}, doseq=True)
    return browser.send("POST", urljoin(page.url, to), body, headers)


def log_in(browser: Client, password: str) -> None:
    form = browser.get("/admin/")
    browser.get("/static/admin/css/base.css")
    form = submit(browser, form, username="alcie", password=password, next="/admin/")
    submit(browser, form, username="alice", password=password, next="/admin/")


def browse(browser: Client) -> None:
    for query in ("", "?p=2", "?q=steel", "?category__exact=garden", "?o=-3"):
        browser.get(PRODUCTS + query)
    browser.get(f"{PRODUCTS}4/change/")
    browser.get("/admin/auth/user/")
    browser.get("/admin/auth/group/")
    browser.get("/admin/reports/")


def add_and_edit_a_product(browser: Client) -> None:
    form = browser.get(f"{PRODUCTS}add/")
    form = submit(browser, form, name="", category="kitchen", price="-5", stock="12", _save="Save")
    product = {"name": "Cheese grater", "category": "kitchen", "stock": "12"}
    form = submit(
        browser, form, "", **product, price="14.50", _continue="Save and continue editing"
    )
    submit(browser, form, "", **product, price="12.95", _save="Save")
    page = browser.get(form.url)
    browser.get(page.find(r'href="([^"]+/history/)"'))


def take_and_cancel_an_order(browser: Client) -> None:
    orders = browser.get(ORDERS)
    submit(browser, orders, action="export", index="0", _selected_action=["1", "3"])
    # This one is another clerk's.
    browser.get(f"{ORDERS}2/change/")
    form = browser.get(f"{ORDERS}add/")
    picks = browser.get(
        "/admin/autocomplete/?term=kettle&app_label=shop&model_name=order&field_name=product"
    )
    product = picks.find(r'"id": "?(\d+)')
    orders = submit(browser, form, product=product, quantity="3", note="By Friday", _save="Save")
    page = browser.get(orders.find(r'The order .<a href="([^"]+)"'))
    question = browser.get(page.find(r'href="([^"]+/delete/)"'))
    submit(browser, question, post="yes")


def main(origin: str, password: str) -> None:
    browser = Client(origin, {"User-Agent": "Mozilla/5.0", "Accept": "text/html,*/*;q=0.8"})
    log_in(browser, password)
    browse(browser)
    add_and_edit_a_product(browser)
    take_and_cancel_an_order(browser)
    submit(browser, browser.get("/admin/"), "/admin/logout/")
    browser.get(ORDERS)


if __name__ == "__main__":
    main(*sys.argv[1:])
