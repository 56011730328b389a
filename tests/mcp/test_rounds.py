"""Calls that take more than one message: the server's questions, further rounds, tasks and roots."""

import json
import time

import pytest
from wire import MODERN, TASKS, Json
from world import ASK_FOR_REFUNDS, EVERY_TOOL, World, everywhere, in_both_eras, in_both_places

from clients import Client, eventually, refusal, said

BOTH_AGENTS = [EVERY_TOOL, "mcp_server:shop#invoke@agent:other"]
YES = {"it": {"action": "accept"}}
ROOTS = {"roots": [{"uri": "file:///"}]}
WITH_TASKS = {"extensions": {TASKS: {}}}


def next_round(state: str, tool: str = "confirm", **arguments: object) -> Json:
    return {"name": tool, "arguments": arguments, "requestState": state, "inputResponses": YES}


def start_task(client: Client) -> str:
    if client.is_modern:
        return client.call("job")["taskId"]
    return client.result("tools/call", name="job", task={})["task"]["taskId"]


@everywhere
def test_a_servers_question_goes_to_the_one_client_concerned(world: World, place: str) -> None:
    world.start(over_http=place == "local")
    client, bystander = world.connect(place), world.connect(place)
    id = client.send("tools/call", name="confirm")
    question = client.hears("elicitation/create")
    bystander.write({"jsonrpc": "2.0", "id": question["id"], "result": {"action": "accept"}})
    bystander.call("look")
    client.write({"jsonrpc": "2.0", "id": question["id"], "result": {"action": "decline"}})
    assert json.loads(said(client.response(id)["result"]))["result"] == {"action": "decline"}
    assert bystander.heard("elicitation/create") == []


def test_a_question_comes_on_the_open_stream_if_the_calls_own_is_lost(world: World) -> None:
    question = {"jsonrpc": "2.0", "id": "late", "method": "elicitation/create", "params": {}}
    world.script(before_result=[json.dumps(question)])
    world.start()
    client = world.http()
    client.open_stream()
    id = client.send("tools/call", name="slow")
    eventually(world.runs)
    client.hang_up(id)
    time.sleep(0.5)
    world.release()
    assert client.hears("elicitation/create")["id"] == "late"


@everywhere
def test_one_approval_covers_the_rounds_of_one_call_and_no_replay(world: World, place: str) -> None:
    world.start(ASK_FOR_REFUNDS | {"resource": "shop/confirm"}, grants=BOTH_AGENTS)
    client = world.connect(place, MODERN)
    world.approve(refusal(client.call("confirm", order=1))["actionId"])
    state = client.call("confirm", order=1)["requestState"]
    assert state != "the shop's" and world.statuses() == ["running"]
    for wrong in [
        next_round(state, order=2),
        next_round(state, "wipe", order=1),
        next_round("the shop's", order=1),
    ]:
        assert client.error("tools/call", **wrong)["code"] == -32602
    right = next_round(state, order=1)
    assert world.connect(place, MODERN, agent="other").error("tools/call", **right)["code"] == -32602
    assert "accept" in said(client.result("tools/call", **right))
    assert client.error("tools/call", **right)["code"] == -32602
    assert (world.runs(), world.statuses()) == (["confirm"] * 2, ["succeeded"])
    assert world.received("tools/call")[1]["params"]["requestState"] == "the shop's"


@in_both_places
def test_a_later_round_is_decided_again(world: World, place: str) -> None:
    world.start()
    client = world.connect(place, MODERN)
    state = client.call("confirm")["requestState"]
    world.revoke(EVERY_TOOL)
    assert refusal(client.result("tools/call", **next_round(state)))["status"] == "denied"
    assert (world.runs(), world.statuses()) == (["confirm"], ["failed"])


@in_both_places
def test_a_later_round_is_withheld_if_the_tool_has_changed(world: World, place: str) -> None:
    world.start()
    client = world.connect(place, MODERN)
    state = client.call("confirm")["requestState"]
    world.script(described={"confirm": "Something else."})
    assert "confirm" not in client.tools()
    assert client.error("tools/call", **next_round(state))["code"] == -32602
    assert world.runs() == ["confirm"]


@everywhere
@in_both_eras
def test_a_task_is_its_starters_alone_and_has_a_receipt_when_it_ends(
    world: World, place: str, version: str
) -> None:
    world.start(grants=BOTH_AGENTS, over_http=True)
    client, other = (
        world.connect(place, version, agent=id, capabilities=WITH_TASKS) for id in ["bot", "other"]
    )
    task = start_task(client)
    assert client.result("tasks/get", taskId=task)["status"] == "working"
    for method in ["tasks/get", "tasks/cancel", "tasks/update" if client.is_modern else "tasks/result"]:
        assert other.error(method, taskId=task)["code"] == -32602
        assert client.error(method, taskId="of-another-client")["code"] == -32602
    if not client.is_modern:
        assert [one["taskId"] for one in client.result("tasks/list")["tasks"]] == [task]
        assert other.result("tasks/list")["tasks"] == []
    assert world.statuses() == ["running"]
    world.release()
    client.result("tasks/get" if client.is_modern else "tasks/result", taskId=task)
    assert world.statuses() == ["succeeded"]


def test_a_task_gets_no_more_input_once_its_call_is_no_longer_allowed(world: World) -> None:
    world.start()
    client = world.http(MODERN, capabilities=WITH_TASKS)
    task = start_task(client)
    client.result("tasks/update", taskId=task, inputResponses=YES)
    world.revoke(EVERY_TOOL)
    assert client.error("tasks/update", taskId=task, inputResponses=YES)["code"] == -32001
    client.result("tasks/cancel", taskId=task)
    assert len(world.received("tasks/update")) == 1


@everywhere
@pytest.mark.parametrize("relayed", [False, True])
def test_roots_are_relayed_only_if_that_is_set(world: World, place: str, relayed: bool) -> None:
    world.start(shop={"roots": relayed})
    client = world.connect(place, capabilities={"roots": {"listChanged": True}, "sampling": {}})
    client.notify("roots/list_changed")
    id = client.send("tools/call", name="roots")
    if relayed:
        client.write({"jsonrpc": "2.0", "id": client.hears("roots/list")["id"], "result": ROOTS})
    assert ("file:///" in said(client.response(id)["result"])) == relayed
    assert ("roots" in world.received("initialize")[0]["params"]["capabilities"]) == relayed
    assert len(world.received("notifications/roots/list_changed")) == relayed


@pytest.mark.parametrize("relayed", [False, True])
def test_nor_are_they_relayed_in_a_modern_round(world: World, relayed: bool) -> None:
    world.start()
    client = world.stdio("local", MODERN, capabilities={"roots": {}}, flags=["--roots"] * relayed)
    for state in [{"requestState": client.call("roots")["requestState"]}, {}]:
        answer = client.response(
            client.send("tools/call", name="roots", inputResponses={"it": ROOTS}, **state)
        )
        assert ("result" in answer) == relayed
    sent = "".join(one["line"] for one in world.received())
    assert ("file:///" in sent) == ('"roots":' in sent) == relayed
