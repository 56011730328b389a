"""The calls of clients.py in Python. The bare ones use `http.client` and `json`."""

import asyncio
import http.client
import json
import os
import statistics
import time
import uuid
from collections.abc import Awaitable, Callable
from typing import Any

from rig import median_ms, report

from sayso import AsyncSayso, Sayso

ASKED = ("agent:a", "send", "invoice:1")
RESOURCE = {"type": "invoice", "id": "1"}
# Rows in the input and in the result, and how many calls are timed.
GUARDS = {1: 500, 1000: 20}
AT_ONCE = (10, 100)

connection = http.client.HTTPConnection(os.environ["SAYSO_URL"].removeprefix("http://"))
headers = {"Authorization": f"Bearer {os.environ['SAYSO_TOKEN']}", "Content-Type": "application/json"}


def post(path: str, body: dict[str, Any]) -> Any:
    connection.request("POST", f"/api/v1/{path}", json.dumps(body).encode(), headers)
    return json.loads(connection.getresponse().read())


def bare_evaluate() -> bool:
    asked = {"subject": {"type": "agent", "id": "a"}, "action": {"name": "send"}, "resource": RESOURCE}
    return post("authz/v1/evaluation", asked)["decision"]


def bare_guard(rows: list[Any]) -> list[Any]:
    request = {"action": "send", "resource": RESOURCE, "effects": ["send"], "input": {"rows": rows}}
    state = post("actions/start", request | {"executor": "bare", "idempotencyKey": str(uuid.uuid4())})
    result = state["action"]["input"]["rows"]
    receipt = post(f"leases/{state['lease']['leaseId']}/receipt", {"status": "succeeded", "result": result})
    assert receipt["status"] == "succeeded"
    return result


def send(rows: list[Any]) -> list[Any]:
    return rows


async def awaited_ms(work: Callable[[], Awaitable[object]], samples: int) -> float:
    times = []
    for _ in range(samples):
        start = time.perf_counter()
        await work()
        times.append((time.perf_counter() - start) * 1000)
    return statistics.median(times)


async def compare(work: str, calls: list[Callable[[], Any]], expected: object, samples: int) -> None:
    bare, blocking, awaiting = calls
    assert bare() == blocking() == await awaiting() == expected
    bare_ms = median_ms(bare, samples)
    report(client="Python", work=work, ms=median_ms(blocking, samples), bareMs=bare_ms)
    report(client="Python, async", work=work, ms=await awaited_ms(awaiting, samples), bareMs=bare_ms)


async def main(blocking: Sayso, awaiting: AsyncSayso) -> None:
    async def evaluate() -> bool:
        return bool(await awaiting.evaluate(*ASKED))

    await compare("evaluate", [bare_evaluate, lambda: bool(blocking.evaluate(*ASKED)), evaluate], True, 1000)
    for count in AT_ONCE:
        taken = await awaited_ms(lambda count=count: asyncio.gather(*(evaluate() for _ in range(count))), 11)
        report(client="Python, async", work=f"evaluate, {count} at once, each", ms=taken / count)
    guards = [
        client.guard("send", resource="invoice:1", effects=["send"])(send) for client in (blocking, awaiting)
    ]
    for count, samples in GUARDS.items():
        rows = [
            {"id": at, "name": f"Customer {at}", "balance": at + 0.25, "tags": ["a"]} for at in range(count)
        ]
        calls = [lambda guard=guard, rows=rows: guard(rows) for guard in (bare_guard, *guards)]
        await compare(f"guard, {count} rows", calls, rows, samples)
    await awaiting.close()


if __name__ == "__main__":
    asyncio.run(main(Sayso(), AsyncSayso()))
