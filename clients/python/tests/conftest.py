"""`suite` starts the server and the proxy. Tests that take `world` run once on each client."""

import asyncio
import functools
import inspect
import os
import subprocess
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from typing import Any

import httpx
import pytest

from sayso import AsyncSayso, Guarded, Money, Sayso, UnsentReceipt, _transport
from sayso.records import ActionState


@functools.cache
def token(subject: str) -> str:
    return subprocess.check_output(["sayso", "token", "create", subject], text=True)


@functools.cache
def person(name: str) -> Sayso:
    return Sayso(token=token(f"user:{name}"))


def in_an_hour() -> int:
    return int(time.time() + 3600) * 1000


class Awaited:
    """Stands for an asyncio client or guard, and blocks while its coroutines run on another thread."""

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()

    def __init__(self, inner: Any) -> None:
        self.inner = inner

    def __getattr__(self, name: str) -> "Awaited":
        return Awaited(getattr(self.inner, name))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        result = self.inner(*args, **kwargs)
        if inspect.iscoroutine(result):
            return asyncio.run_coroutine_threadsafe(result, self.loop).result()
        assert callable(result), "all but `guard` and `using` are awaited"
        return Awaited(result)


class World:
    """A customer of its own, and a record of the refunds that it was paid."""

    def __init__(self, is_async: bool) -> None:
        self.is_async = is_async
        self.customer = uuid.uuid4().hex
        self.paid: list[tuple[int, Any]] = []
        self.unsent: list[UnsentReceipt] = []
        self.clients: list[Sayso] = []

    def client(self, subject: str = "agent:bot", plan: str | None = None, **settings: Any) -> Sayso:
        """With a plan, it goes through the lossy proxy."""
        url = plan and f"{os.environ['LOSSY_URL']}/{self.customer}/{plan}"
        settings = {"url": url, "token": token(subject), "on_unsent_receipt": self.unsent.append} | settings
        client: Any = Awaited(AsyncSayso(**settings)) if self.is_async else Sayso(**settings)
        self.clients.append(client)
        return self.clients[-1]

    def requests(self) -> Any:
        return httpx.get(f"{os.environ['LOSSY_URL']}/{self.customer}", trust_env=False).json()

    def refund(
        self, client: Sayso | None = None, then: Callable[[], Any] = lambda: "re_1", **description: Any
    ) -> Guarded[..., Any]:
        def pay(amount: int, note: Any = None, customer: str = self.customer) -> Any:
            self.paid.append((amount, note))
            return then()

        async def pay_async(amount: int, note: Any = None, customer: str = self.customer) -> Any:
            await asyncio.sleep(0)
            return pay(amount, note, customer)

        described: dict[str, Any] = {
            "action": "refund",
            "resource": "customer:{customer}",
            "effects": ["transfer"],
            "spend": lambda input: Money(amountMinor=input["amount"], currency="USD"),
        }
        return (client or self.client()).guard(**described | description)(pay_async if self.is_async else pay)

    def actions(self) -> list[ActionState]:
        headers = {"Authorization": f"Bearer {os.environ['SAYSO_TOKEN']}"}
        listed = httpx.get(f"{os.environ['SAYSO_URL']}/api/v1/actions", headers=headers, trust_env=False)
        return [
            state for state in listed.json()["data"] if state["action"]["resource"]["id"] == self.customer
        ]

    def statuses(self) -> list[str]:
        return [state["status"] for state in self.actions()]

    def approve_when_asked(self) -> None:
        for _ in range(1000):
            for waiting in person("maria").approvals():
                if waiting["action"]["resource"]["id"] == self.customer:
                    person("maria").approve(waiting["id"])
                    return
            time.sleep(0.02)
        raise AssertionError("nothing came to be approved")


@pytest.fixture(params=["sync", "async"])
def world(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> Iterator[World]:
    # As many tries as usual, without the time between them.
    monkeypatch.setattr(_transport, "_PAUSES", [0 for _ in _transport._PAUSES])
    world = World(request.param == "async")
    yield world
    for client in world.clients:
        client.close()
