"""journey.toml, for Locust's quicker client."""

import itertools
import json
import random

from locust import FastHttpUser, task

ids = itertools.count(1)


class Shopper(FastHttpUser):
    def on_start(self) -> None:
        self.name = f"user-{next(ids)}"

    @task
    def order(self) -> None:
        user = {"user": self.name, "nonce": random.randint(1, 1_000_000)}
        login = self.client.post("/login", json=user)
        assert login.status_code == 200
        bearer = {"Authorization": f"Bearer {json.loads(login.content)['name']}"}

        items = self.client.get("/items", headers=dict(bearer))
        item = json.loads(items.content)
        assert items.status_code == 200 and item["in_stock"] is True

        path, body = f"/orders/{item['id']}", {"item": item["id"]}
        order = self.client.post(path, json=body, headers=bearer)
        assert order.status_code == 200 and b"price" in order.content
