"""The guard on a sound network."""

import asyncio
import inspect
import pickle
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, assert_type

import pytest
from conftest import World, person, token

from sayso import AlreadyRan, AsyncSayso, Denied, Money, Pending, Sayso, SaysoError, digest


def pending(refund: Any, *args: Any) -> str:
    with pytest.raises(Pending) as raised:
        refund(*args)
    return raised.value.action_id


def test_an_allowed_call_runs_and_leaves_a_receipt(world: World) -> None:
    refund = world.refund(costs=lambda result: [Money(amountMinor=2100, currency="USD")])
    assert refund(2000) == "re_1"
    (state,) = world.actions()
    assert state["action"]["input"] == {"amount": 2000, "note": None, "customer": world.customer}
    assert state["action"]["spend"] == {"amountMinor": 2000, "currency": "USD"}
    assert (state["receipt"]["resultDigest"], state["receipt"]["overrun"]) == (digest("re_1"), True)
    assert world.paid == [(2000, None)]


def test_a_denied_call_does_not_run(world: World) -> None:
    with pytest.raises(Denied, match="This customer is blocked") as raised:
        world.refund()(1, customer="blocked")
    assert (raised.value.code, world.paid) == ("policy_denied", [])


def test_a_pending_call_is_resumed_once(world: World) -> None:
    refund = world.refund()
    action_id = pending(refund.using(context={"ticket": 7}, expires_at=2**45), 12000)
    assert pending(refund.resume, action_id) == action_id
    person("maria").approve(action_id)
    assert world.paid == []
    assert world.refund().resume(action_id) == "re_1"
    with pytest.raises(AlreadyRan) as raised:
        refund.resume(action_id)
    assert raised.value.receipt == world.actions()[0]["receipt"]
    assert world.paid == [(12000, None)]


def test_another_process_resumes_it(world: World) -> None:
    with pytest.raises(Pending, match="Finance must approve") as raised:
        world.refund()(12000, "sorry")
    person("maria").approve(raised.value.action_id)
    program = """
import pickle, sys, sayso
token, pending = pickle.load(sys.stdin.buffer)
spend = lambda input: {"amountMinor": input["amount"], "currency": "USD"}
guard = sayso.Sayso(token=token).guard("refund", resource="customer:{customer}", effects=["transfer"], spend=spend)
guard(lambda amount, note, customer: print(amount, note)).resume(pending.action_id)
"""
    given = pickle.dumps((token("agent:bot"), raised.value))
    assert subprocess.check_output([sys.executable, "-c", program], input=given).split() == [
        b"12000",
        b"sorry",
    ]
    assert world.statuses() == ["succeeded"]


def test_a_rejected_or_expired_action_does_not_run(world: World) -> None:
    refund = world.refund()
    action_id = pending(refund, 12000)
    person("maria").reject(action_id, "Wrong customer")
    with pytest.raises(Denied, match="rejected: Wrong customer"):
        refund.resume(action_id)
    with pytest.raises(Denied) as raised:
        refund.using(expires_at=1)(1)
    assert (raised.value.code, world.paid) == ("expired", [])


def test_a_wait_ends_with_the_verdict_or_as_pending(world: World) -> None:
    refund = world.refund(wait=60)
    action_id = pending(refund.using(wait=0.05), 12000)
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(refund.resume, action_id)
        world.approve_when_asked()
        assert waiting.result() == "re_1"
    assert world.paid == [(12000, None)]


def test_changing_an_argument_during_the_wait_changes_nothing(world: World) -> None:
    note = {"to": ["ann"]}
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(world.refund(wait=60), 12000, note)
        while not world.actions():
            assert not waiting.done()
        note["to"].append("mallory")
        world.approve_when_asked()
        waiting.result()
    assert world.paid == [(12000, {"to": ["ann"]})]


@pytest.mark.parametrize(
    "other",
    [
        {"action": "read"},
        {"resource": "customer:another"},
        {"effects": ["read"]},
        {"spend": Money(amountMinor=1, currency="USD")},
        {"input": {"amount": 4000}},
        {"input": {"unknown": 1}},
        {"input": [4000]},
    ],
)
def test_what_was_allowed_as_something_else_is_not_resumed(world: World, other: dict[str, Any]) -> None:
    own: dict[str, Any] = {
        "action": "refund",
        "resource": f"customer:{world.customer}",
        "effects": ["transfer"],
        "spend": Money(amountMinor=4000, currency="USD"),
        "input": {"amount": 4000, "note": None, "customer": world.customer},
    }
    client = world.client()
    refund = world.refund(client)
    with pytest.raises(SaysoError) as raised:
        refund.resume(client.request(**own | other)["action"]["actionId"])
    assert (raised.value.code, world.paid) == ("idempotency_conflict", [])
    assert refund.resume(client.request(**own)["action"]["actionId"]) == "re_1"


def test_of_racing_calls_with_one_key_one_runs(world: World) -> None:
    refund = world.refund(key=lambda input: input["customer"])
    with ThreadPoolExecutor(16) as threads:
        calls = [threads.submit(refund, 100) for _ in range(16)]
    assert sorted(type(call.exception()).__name__ for call in calls) == ["AlreadyRan"] * 15 + ["NoneType"]
    assert world.paid == [(100, None)]


@pytest.mark.parametrize("options", [{"key": ""}, {"key": None}, {"delegation_id": None}, {"kye": "1"}])
def test_an_empty_or_misspelt_option_is_refused(world: World, options: dict[str, Any]) -> None:
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        world.refund().using(**options)(1)
    with pytest.raises(TypeError, match="idempotency_key"):
        world.refund(idempotency_key="1")
    assert world.actions() == []


@pytest.mark.parametrize("text", ["card declined", "\ud800\0" + "é" * 5_000_000], ids=["plain", "odd"])
def test_a_failure_is_raised_and_has_a_receipt(world: World, text: str) -> None:
    error = LookupError(text)

    def fail() -> None:
        raise error

    with pytest.raises(LookupError) as raised:
        world.refund(then=fail)(1)
    assert raised.value is error
    receipt = world.actions()[0]["receipt"]
    assert (receipt["status"], receipt["error"][:13]) == ("failed", "LookupError: ")


def test_a_refusal_inside_the_function_does_not_read_as_not_run(world: World) -> None:
    with pytest.raises(AlreadyRan) as raised:
        world.refund(then=lambda: person("maria").kill("bot"))(1)
    assert isinstance(raised.value.__cause__, Denied)
    assert world.statuses() == ["failed"]


def test_a_cancelled_function_gets_no_receipt() -> None:
    async def cancel() -> None:
        async with AsyncSayso(token=token("agent:bot")) as client:

            @client.guard("read", resource="customer:c1", effects=["read"], key=lambda input: "cancelled")
            async def read() -> None:
                task.cancel()
                await asyncio.sleep(60)

            task = asyncio.create_task(read())
            await asyncio.wait([task])
            assert task.cancelled()
            with pytest.raises(AlreadyRan) as raised:
                await read()
            assert raised.value.receipt is None

    asyncio.run(cancel())


def test_a_guard_keeps_the_signature_and_the_types() -> None:
    def read(customer: str, *, deep: bool = False, **rest: int) -> str:
        """Reads."""
        return f"{customer} {deep} {rest}"

    async def read_async(customer: str) -> int:
        return len(customer)

    async def on_asyncio() -> None:
        async with AsyncSayso(token=token("agent:bot")) as client:
            guarded = client.guard("read", resource="customer:{customer}", effects=["read"])(read_async)
            assert [inspect.iscoroutinefunction(one) for one in (guarded, read)] == [True, False]
            assert assert_type(await guarded("c1"), int) == 2
            assert assert_type(await client.search_actions("agent:bot", "invoice:i1"), list[str]) == ["read"]

    with Sayso(token=token("agent:bot")) as client:
        guarded = client.guard("read", resource="customer:{customer}", effects=["read"])(read)
        assert (inspect.signature(guarded), guarded.__doc__) == (inspect.signature(read), "Reads.")
        assert assert_type(guarded("c1", self=2), str) == "c1 False {'self': 2}"
        assert assert_type(client.search_actions("agent:bot", "invoice:i1"), list[str]) == ["read"]
    asyncio.run(on_asyncio())


def test_functions_that_would_run_later_or_take_no_names_are_refused() -> None:
    async def coroutine() -> None: ...

    def generator() -> Iterator[int]:
        yield 1

    guard = person("maria").guard("read", resource="customer:c1", effects=["read"])
    functions: list[Any] = [coroutine, generator, lambda *amounts: None, lambda amount, /: None]
    for function in functions:
        with pytest.raises(TypeError):
            guard(function)
