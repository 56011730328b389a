"""A call that needs a person: held, answered as pending, and run once by the repeat."""

import time

from wire import MODERN
from world import ASK_FOR_REFUNDS, World, everywhere, in_both_eras, in_both_places

from clients import Client, eventually, refusal, said

# Long enough for a gateway that wrongly went on with a call to have run it.
QUIET = 1.0


def hold(client: Client, world: World) -> tuple[int, str]:
    """The ids of a refund that is being held, and of its action."""
    id = client.send("tools/call", name="refund", _meta={"progressToken": "mine"})
    client.hears("notifications/progress")
    [action] = world.waiting()
    return id, action


@everywhere
def test_repeats_share_one_request_and_racing_ones_run_it_once(world: World, place: str) -> None:
    world.start(ASK_FOR_REFUNDS)
    clients = [world.connect(place), world.connect(place, MODERN)]
    first = clients[0].call("refund", customer="c1", amount=9)
    repeats = [client.call("refund", amount=9, customer="c1") for client in clients]
    [action] = world.waiting()
    assert {refusal(one)["actionId"] for one in [first, *repeats]} == {action}
    assert refusal(first)["url"] in said(first) and "repeat the call with the same arguments" in said(first)
    world.approve(action)
    arguments = {"customer": "c1", "amount": 9}
    sent = [(one, one.send("tools/call", name="refund", arguments=arguments)) for one in (clients * 3)[:5]]
    results = [client.response(id)["result"] for client, id in sent]
    others = [refusal(one) for one in results if said(one) != "done"]
    assert len(others) == 4 and world.runs() == ["refund"]
    assert all(one["actionId"] == action or one["status"] == "pending" for one in others)
    assert len(world.waiting()) <= 1 and world.action(action)["status"] == "succeeded"


@in_both_places
def test_an_approval_is_of_exactly_those_arguments_and_that_agent(world: World, place: str) -> None:
    world.start(ASK_FOR_REFUNDS, grants=[f"mcp_server:shop#invoke@agent:{id}" for id in ["bot", "other"]])
    client = world.connect(place)
    world.approve(refusal(client.call("refund", amount=10**20))["actionId"])
    for arguments in [{"amount": 10**20 + 1}, {"amount": str(10**20)}, {"amount": 10**20, "to": None}]:
        assert refusal(client.call("refund", **arguments))["status"] == "pending"
    with_more = client.result("tools/call", name="refund", arguments={"amount": 10**20}, account="theirs")
    assert refusal(with_more)["status"] == "pending"
    assert refusal(world.connect(place, agent="other").call("refund", amount=10**20))["status"] == "pending"
    assert world.runs() == []
    assert client.call("refund", amount=10**20)["structuredContent"] == {"amount": 10**20}


@everywhere
def test_pending_comes_before_a_client_gives_up_and_only_the_repeat_runs(world: World, place: str) -> None:
    world.start(ASK_FOR_REFUNDS, shop={"hold": None})
    client = world.connect(place)
    client.tools()
    began = time.monotonic()
    pending = refusal(client.call("refund"))
    assert pending["status"] == "pending" and 3 <= time.monotonic() - began < 5
    world.approve(pending["actionId"])
    time.sleep(QUIET)
    assert world.runs() == []
    client.leave()
    assert said(world.connect(place).call("refund")) == "done"
    assert (world.runs(), world.statuses()) == (["refund"], ["succeeded"])


@everywhere
@in_both_eras
def test_a_held_call_reports_progress_and_runs_when_approved(world: World, place: str, version: str) -> None:
    world.start(ASK_FOR_REFUNDS | {"resource": "shop/slow"}, shop={"hold": "60s"})
    world.release()
    client = world.connect(place, version)
    id = client.send("tools/call", name="slow", _meta={"progressToken": "mine"})
    eventually(lambda: len(client.heard("notifications/progress")) >= 2)
    assert said(client.call("look")) == "done"
    [action] = world.waiting()
    world.approve(action)
    assert said(client.response(id)["result"]) == "done"
    reports = [one["params"] for one in client.heard("notifications/progress")]
    values = [report["progress"] for report in reports]
    assert values == sorted(set(values)) and values[-1] == reports[-1]["total"]
    assert {report["progressToken"] for report in reports} == {"mine"} and action in reports[0]["message"]
    assert world.runs() == ["look", "slow"]


def test_a_held_call_starts_its_stream_at_once_and_reports_only_if_asked(world: World) -> None:
    world.start(ASK_FOR_REFUNDS, shop={"hold": "60s"})
    client = world.http()
    id = client.send("tools/call", name="refund")
    headers = eventually(lambda: client.replies.get(id)).headers
    assert (headers["Content-Type"], headers["X-Accel-Buffering"]) == ("text/event-stream", "no")
    world.approve(*eventually(world.waiting))
    assert client.replies[id].messages == [client.response(id)]


def test_callers_that_are_held_together_run_it_once(world: World) -> None:
    world.start(ASK_FOR_REFUNDS)
    clients = [world.stdio(flags=["--hold", "60s"]) for _ in range(3)]
    held = [hold(client, world) for client in clients]
    world.approve(held[0][1])
    texts = sorted(said(client.response(id)["result"]) for client, (id, _) in zip(clients, held, strict=True))
    assert [text.split(":")[0] for text in texts] == ["Not run again", "Not run again", "done"]
    assert (world.runs(), world.waiting()) == (["refund"], [])


@everywhere
def test_the_reason_for_a_rejection_reaches_the_model(world: World, place: str) -> None:
    world.start(ASK_FOR_REFUNDS, shop={"hold": "60s"})
    client = world.connect(place)
    id, action = hold(client, world)
    world.api("POST", f"actions/{action}/reject", {"reason": "Offer a voucher"})
    for result in [client.response(id)["result"], client.call("refund")]:
        assert refusal(result)["status"] == "rejected" and "Offer a voucher" in said(result)
    assert (world.runs(), world.waiting()) == ([], [])


@everywhere
@in_both_eras
def test_a_held_call_never_runs_after_its_cancellation(world: World, place: str, version: str) -> None:
    world.start(ASK_FOR_REFUNDS, shop={"hold": "60s"})
    client = world.connect(place, version)
    id, action = hold(client, world)
    client.cancel(id)
    client.call("look")
    world.approve(action)
    time.sleep(QUIET)
    assert (world.runs(), client.responses(id)) == (["look"], [])
    assert said(client.call("refund")) == "done"


@everywhere
@in_both_eras
def test_a_held_call_never_runs_after_its_client_has_left(world: World, place: str, version: str) -> None:
    world.start(ASK_FOR_REFUNDS, shop={"hold": "60s"})
    client = world.connect(place, version)
    _, action = hold(client, world)
    client.leave()
    time.sleep(0.25)
    world.approve(action)
    time.sleep(QUIET)
    assert (world.runs(), world.statuses()) == ([], ["ready"])


@in_both_places
def test_an_approved_call_is_decided_again_before_it_runs(world: World, place: str) -> None:
    world.start(ASK_FOR_REFUNDS)
    client = world.connect(place)
    world.approve(refusal(client.call("refund"))["actionId"])
    world.revoke("mcp_server:shop#invoke@agent:bot")
    assert refusal(client.call("refund"))["status"] == "denied"
    assert world.runs() == []
