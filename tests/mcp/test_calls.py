"""A tool call is an action: decided on its arguments, counted, run once, with a receipt."""

import hashlib
import json
import signal
import time

import pytest
from wire import MODERN
from world import ASK_FOR_REFUNDS, World, everywhere, in_both_eras, in_both_places

from clients import eventually, refusal, said

REFUND = {
    "effects": ["transfer"],
    "spend": {"amountMinor": "input.amount", "currency": "'USD'"},
    "requires": [{"action": "refund", "resource": "'customer:' + input.customer"}],
}
MAY_REFUND = ["mcp_tool:shop/refund#invoke@agent:bot", "customer:c1#refund@agent:bot"]


@in_both_eras
def test_a_denial_is_a_tool_error_with_status_200_and_the_next_call_works(world: World, version: str) -> None:
    world.start(
        {"name": "keep", "effect": "deny", "resource": "shop/wipe", "message": "Nothing is wiped here."}
    )
    client = world.http(version)
    reply = client.post(client.message("tools/call", "q1", name="wipe"))
    assert (reply.status, reply.last["jsonrpc"], reply.last["id"]) == (200, "2.0", "q1")
    result = reply.last["result"]
    for part in ["Not run", "Nothing is wiped here.", "will not help", refusal(result)["decisionId"]]:
        assert part in said(result)
    assert result.get("resultType") == ("complete" if version == MODERN else None)
    assert said(client.call("look")) == "done"
    assert world.runs() == ["look"]


@everywhere
def test_nested_arguments_are_decided_on(world: World, place: str) -> None:
    world.start({"name": "main", "effect": "deny", "when": "input.changes.exists(c, c.to.branch == 'main')"})
    client = world.connect(place)
    assert said(client.call("merge", changes=[{"to": {"branch": "dev"}}])) == "done"
    for changes in [[{"to": {"branch": "dev"}}, {"to": {"branch": "main"}}], [{"to": None}], "main"]:
        assert refusal(client.call("merge", changes=changes))["status"] == "denied"
    assert world.runs() == ["merge"]


@in_both_places
def test_a_mapping_gives_effects_spend_and_further_checks(world: World, place: str) -> None:
    world.start(grants=MAY_REFUND, shop={"tools": {"refund": REFUND}})
    client = world.connect(place)
    assert said(client.call("refund", customer="c1", amount=700)) == "done"
    [action] = [state["action"] for state in world.actions()]
    assert (action["effects"], action["spend"]) == (["transfer"], {"amountMinor": 700, "currency": "USD"})
    assert "also needs `refund`" in said(client.call("refund", customer="c2", amount=1))
    for amount in ["700", -1, 1.5, None, 10**30]:
        assert refusal(client.call("refund", customer="c1", amount=amount))["reason"] == "mapping_error"
    assert world.runs() == ["refund"]


def test_a_tools_own_mapping_adds_checks_if_that_is_set(world: World) -> None:
    resource = {"type": "customer", "id": "$params.arguments.customer"}
    mapping = {"evaluation": {"action": {"name": "refund"}, "resource": resource}}
    tools = [{"name": "refund", "inputSchema": {"type": "object", "x-authzen-mapping": mapping}}]
    world.script(before_list=[f'{{"jsonrpc":"2.0","id":ID,"result":{json.dumps({"tools": tools})}}}'])
    world.start(grants=MAY_REFUND, shop={"coaz": True})
    client = world.stdio()
    assert refusal(client.call("refund", customer="c2"))["status"] == "denied"
    assert client.error("tools/call", name="refund")["code"] == -32602
    assert said(client.call("refund", customer="c1")) == "done"
    assert world.runs() == ["refund"]


def test_limits_count_the_calls_of_every_gateway_together(world: World) -> None:
    spend = {"amountMinor": 1000, "currency": "USD"}
    limit = {"name": "daily", "resource": "shop/refund", "window": "24h", "spend": spend}
    world.start(grants=MAY_REFUND, shop={"tools": {"refund": REFUND}}, limits=[limit])
    clients = [world.connect(place) for place in ["local", "hosted", "bridge"]] * 4
    arguments = {"customer": "c1", "amount": 300}
    sent = [(client, client.send("tools/call", name="refund", arguments=arguments)) for client in clients]
    results = [client.response(id)["result"] for client, id in sent]
    assert [refusal(one)["reason"] for one in results if one.get("isError")] == ["limit_exceeded"] * 9
    assert world.runs() == ["refund"] * 3


@in_both_places
def test_each_call_has_a_receipt_that_quotes_nothing(world: World, place: str) -> None:
    world.start()
    client = world.connect(place)
    result = client.call("look", at="shelf")
    assert client.call("fail") == {"content": [{"type": "text", "text": "It went wrong."}], "isError": True}
    receipts = {state["action"]["resource"]["id"]: state["receipt"] for state in world.actions()}
    canonical = json.dumps(result, sort_keys=True, separators=(",", ":"))
    assert receipts["shop/look"]["status"] == "succeeded"
    assert receipts["shop/look"]["resultDigest"] == hashlib.sha256(canonical.encode()).hexdigest()
    assert receipts["shop/fail"]["status"] == "failed"
    assert "went wrong" not in json.dumps(receipts) and "shelf" not in world.log()


@everywhere
def test_a_call_acts_under_a_delegation_until_that_is_revoked(world: World, place: str) -> None:
    tools = {"look": {"effects": ["read"]}, "post": {"effects": ["write"]}}
    world.start(grants=["mcp_server:shop#invoke@user:maria"], shop={"tools": tools})
    bounds = {"scopes": ["invoke"], "effects": ["read"], "resourceTypes": ["mcp_tool"]}
    asked = {"subjectAgentId": "bot", "expiresAt": int(time.time() + 3600) * 1000, **bounds}
    grant = world.api("POST", "delegations", asked, "user:maria")["delegationId"]
    how = (
        {"headers": {"Sayso-Delegation": grant}} if place == "hosted" else {"flags": ["--delegation", grant]}
    )
    client = world.connect(place, **how)
    assert client.tools() == ["look"]
    assert said(client.call("look")) == "done"
    assert world.actions()[0]["action"]["actor"]["userId"] == "maria"
    assert refusal(client.call("post"))["status"] == refusal(client.call("wipe"))["status"] == "denied"
    assert refusal(world.connect(place).call("look"))["status"] == "denied"
    assert refusal(world.connect(place, agent="other", **how).call("look"))["status"] == "denied"
    world.api("DELETE", f"delegations/{grant}", subject="user:maria")
    assert refusal(client.call("look"))["status"] == "denied"
    assert world.runs() == ["look"]


@pytest.mark.parametrize("place", ["local", "bridge"])
def test_a_killed_agent_runs_nothing_more(world: World, place: str) -> None:
    world.start(ASK_FOR_REFUNDS)
    client = world.connect(place)
    world.approve(refusal(client.call("refund"))["actionId"])
    world.api("POST", "agents/bot/kill", {"reason": "a test"})
    for tool in ["refund", "look"]:
        assert said(client.call(tool)).startswith("Not run")
    assert world.runs() == []


@in_both_places
def test_a_tool_that_the_server_lacks_is_not_sent(world: World, place: str) -> None:
    world.start()
    client = world.connect(place)
    for name in ["nothing", "Look", "look ", "look/../wipe"]:
        assert client.error("tools/call", name=name)["code"] == -32602, name
    assert world.runs() == []


@everywhere
def test_a_call_whose_server_dies_is_unknown_and_is_never_resent(world: World, place: str) -> None:
    world.start()
    client = world.connect(place)
    result = client.call("crash")
    assert refusal(result)["status"] == "unknown" and "may or may not" in said(result)
    assert said(client.call("look")) == "done"
    assert (world.runs(), world.statuses()) == (["crash", "look"], ["succeeded", "unknown"])


@everywhere
@in_both_eras
def test_cancelling_a_running_call_reaches_the_server(world: World, place: str, version: str) -> None:
    world.start(over_http=place == "local")
    client = world.connect(place, version)
    id = client.send("tools/call", name="slow")
    eventually(world.runs)
    client.cancel(id)
    eventually((world.folder / "cancelled").exists)
    assert said(client.call("look")) == "done"
    assert client.responses(id) == []


def test_a_lost_connection_cancels_nothing_in_the_2025_revisions(world: World) -> None:
    world.start()
    client = world.http()
    client.send("tools/call", name="slow")
    eventually(world.runs)
    client.leave()
    time.sleep(0.3)
    world.release()
    eventually(lambda: world.statuses() == ["succeeded"])


def test_with_sayso_unreachable_nothing_runs_until_it_is_back(world: World) -> None:
    world.start()
    local, bridge = world.stdio("local"), world.stdio("bridge")
    assert said(local.call("look")) == said(bridge.call("look")) == "done"
    world.server.kill()
    world.server.wait()
    for client in [local, bridge]:
        assert refusal(client.call("wipe"))["status"] == "unavailable"
        assert client.error("tools/list")["code"] == -32603
    started = world.run(*world.gateway("local"), subject="agent:bot")
    assert (started.returncode, started.stdout) == (2, "") and "no answer from sayso" in started.stderr
    world.serve(world.url.removeprefix("http://"))
    assert said(local.call("post")) == said(bridge.call("post")) == "done"
    assert world.runs() == ["look", "look", "post", "post"]


def test_a_bridge_that_loses_sayso_during_a_call_says_that_it_may_have_run(world: World) -> None:
    world.start()
    client = world.stdio("bridge")
    id = client.send("tools/call", name="slow")
    eventually(world.runs)
    world.server.send_signal(signal.SIGKILL)
    assert refusal(client.response(id)["result"])["status"] == "unknown"


def test_a_receipt_is_stored_once_sayso_is_back(world: World) -> None:
    world.start()
    client = world.stdio()
    id = client.send("tools/call", name="slow")
    eventually(world.runs)
    world.server.kill()
    world.server.wait()
    world.release()
    assert said(client.response(id)["result"]) == "done"
    world.serve(world.url.removeprefix("http://"))
    eventually(lambda: world.statuses() == ["succeeded"])
