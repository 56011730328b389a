"""What reaches the server is what was decided on, and nothing that two parsers would read differently."""

import base64
import json

import pytest
from wire import CAPABILITIES, MODERN, VERSION
from world import World, everywhere, in_both_eras

from clients import eventually, refusal, said

NO_WIPING = {"name": "keep", "effect": "deny", "resource": "shop/wipe"}
MIB = 1 << 20


def call(params: str, envelope: str = '"id":1,"method":"tools/call"') -> str:
    return f'{{"jsonrpc":"2.0",{envelope},"params":{{{params}}}}}'


def test_a_body_in_another_form_is_refused_or_checked_but_never_passed_on(world: World) -> None:
    world.start(NO_WIPING)
    client, wipe = world.http(), call('"name":"wipe"')
    in_an_array = client.post(f"[{wipe}]")
    assert (in_an_array.status, in_an_array.last["error"]["code"]) == (400, -32600)
    for headers in [{"Content-Type": "text/plain"}, {"Content-Type": None}, {"Content-Encoding": "gzip"}]:
        assert client.post(wipe, headers).status == 415
    for body, kind in [(wipe, "Application/JSON"), (f"\ufeff{wipe}\r\n", "application/json; charset=utf-8")]:
        assert refusal(client.post(body, {"Content-Type": kind}).last["result"])["status"] == "denied"
    assert client.post(call('"name":"wipe"', '"method":"tools/call"')).status == 202
    assert said(client.call("look")) == "done"
    assert world.runs() == ["look"]


@everywhere
def test_each_part_of_a_batch_is_decided_in_the_revision_that_has_them(world: World, place: str) -> None:
    world.start(NO_WIPING)
    client = world.connect(place, "2025-03-26")
    batch = [client.message("tools/call", name, name=name) for name in ["look", "wipe"]]
    batch += [{"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "wipe"}}, 7]
    if place == "hosted":
        client.post(batch)
    else:
        client.write(batch)
    [answers] = eventually(lambda: [one for one in client.inbox if isinstance(one, list)])
    by_id = {answer["id"]: answer for answer in answers}
    assert (said(by_id["look"]["result"]), refusal(by_id["wipe"]["result"])["status"]) == ("done", "denied")
    assert (len(answers), by_id[None]["error"]["code"], world.runs()) == (3, -32600, ["look"])


@pytest.mark.parametrize("place", ["local", "hosted"])
def test_ambiguous_messages_are_refused(world: World, place: str) -> None:
    world.start(NO_WIPING, {"name": "all", "effect": "allow", "resource_type": "mcp_method"})
    client = world.connect(place)
    look = '"name":"look"'
    for line in [
        call('"name":"look","name":"wipe"'),
        call('"name":"look","n\\u0061me":"wipe"'),
        call('"name":"look","Name":"wipe"'),
        call(f'{look},"Arguments":{{"all":true}}'),
        call(f'{look},"argument\u017f":{{"all":true}}'),
        call(f'{look},"arguments":{{"a":[{{"b":1,"b":2}}]}}'),
        call(f'{look},"arguments":{{"amount":1,"AMOUNT":9}}'),
        call(f'{look},"arguments":[1]'),
        call(f'{look},"arguments":{{"a":"\\ud800"}}'),
        call(f'{look},"arguments":{{"a":{"[" * 200}{"]" * 200}}}'),
        call('"name":"deploy","arguments":{"Region":"eu"}'),
        call('"name":"deploy","arguments":{"options":{"Force":true}}'),
        call('"name":"deploy","arguments":{"options":{"more":{"options":{"FORCE":true}}}}'),
        call('"name":["wipe"]'),
        call('"name":"wipe"', '"id":1,"method":"ping","method":"tools/call"'),
        call('"name":"wipe"', '"id":1,"method":"ping","Method":"tools/call"'),
        call('"name":"wipe"', '"id":1,"method":"Tools/Call"'),
        call('"name":"wipe"', '"id":1,"method":"tools/call "'),
        call(look, '"id":null,"method":"tools/call"'),
        call(look, '"id":1.5,"method":"tools/call"'),
        call(look) + call('"name":"wipe"'),
        '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":["wipe"]}',
    ]:
        client.inbox.clear()
        if place == "hosted":
            client.post(line)
        else:
            client.write_line(line)
        assert "error" in eventually(lambda: client.inbox)[0], line
    assert {one["method"] for one in world.received()} == {
        "initialize",
        "notifications/initialized",
        "tools/list",
    }
    assert said(client.call("deploy", options={"force": True, "other": 1})) == "done"


def test_a_line_break_in_a_body_starts_no_message_of_its_own(world: World) -> None:
    world.start(NO_WIPING)
    wipe = call('"name":"wipe"')
    reply = world.http().post(call(f'"name":"look","arguments":{{"a":\n{wipe}\r\n}}'))
    assert (said(reply.last["result"]), world.runs()) == ("done", ["look"])


def test_an_argument_is_decided_on_as_the_server_will_read_it(world: World) -> None:
    world.start({"name": "dry", "effect": "allow", "when": "input.dry == true"}, grants=[])
    # To the JSON library that sayso uses, this key can mean that its value is the JSON to read.
    for key in ["$serde_json::private::RawValue", "\\u0024serde_json::private::RawValue"]:
        line = call(f'"name":"wipe","arguments":{{"dry":{{"{key}":"true"}}}}')
        for url in [None, world.listen()]:
            answer = world.http(url=url).post(line).last
            assert "error" in answer or answer["result"]["isError"]
    assert world.runs() == []


@everywhere
def test_ids_numbers_and_unknown_members_are_kept(world: World, place: str) -> None:
    numbers = '{"id":12345678901234567890123,"price":0.10,"tiny":1E-7}'
    world.script(before_result=[f'{{"jsonrpc":"2.0","id":ID,"result":{{"mine":{numbers}}},"also":1}}'])
    world.start()
    client = world.connect(place)
    for id in [0, "0", "", -1, 2**70]:
        envelope = f'"id":{json.dumps(id)},"method":"tools/call","extra":true'
        line = call(f'"name":"look","arguments":{numbers},"_meta":{{"trace":"t"}}', envelope)
        client.post(line) if place == "hosted" else client.write_line(line)
        response = client.response(id)
        assert (response["result"]["mine"], response["also"]) == (json.loads(numbers), 1)
    sent = world.received("tools/call")[-1]
    assert numbers in sent["line"] and sent["extra"] and sent["params"]["_meta"] == {"trace": "t"}


def test_a_number_too_large_to_compare_is_not_taken_for_a_small_one(world: World) -> None:
    world.start({"name": "cap", "effect": "deny", "when": "input.amount > 5000"})
    client = world.stdio()
    for amount in [2**53 + 1, 2**64 + 1, 10**400, 1e300, 5000.5]:
        answer = client.response(client.send("tools/call", name="refund", arguments={"amount": amount}))
        assert "error" in answer or refusal(answer["result"])["status"] == "denied"
    assert world.runs() == []


def test_a_malformed_response_is_not_answered_under_its_id(world: World) -> None:
    world.start()
    client = world.stdio()
    client.write_line('{"jsonrpc":"2.0","id":5,"result":{"a":1,"a":2}}')
    assert client.response(None)["error"]["code"] == -32600


def test_a_server_may_start_with_a_byte_order_mark(world: World) -> None:
    world.script(first_bytes="\ufeff")
    world.start()
    assert said(world.stdio().call("look")) == "done"


@in_both_eras
def test_only_what_a_request_asked_for_comes_with_it(world: World, version: str) -> None:
    progress = (
        '{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":ID,"progress":1}}'
    )
    log = '{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"hello"}}'
    world.script(before_result=[progress, log])
    world.start()
    client = world.http(version)
    client.call("look")
    assert client.heard("notifications/progress") == []
    assert len(client.heard("notifications/message")) == (version != MODERN)
    client.inbox.clear()
    client.result("tools/call", name="look", _meta={"io.modelcontextprotocol/logLevel": "info"})
    assert len(client.heard("notifications/message")) == 1


def test_clients_that_share_a_server_keep_their_own_ids_and_tokens(world: World) -> None:
    world.start()
    clients = [world.http(MODERN) for _ in range(3)]
    for number, client in enumerate(clients):
        client.send("tools/call", 1, name="slow", arguments={"of": number}, _meta={"progressToken": 1})
        client.hears("notifications/progress")
    clients[0].cancel(1)
    eventually((world.folder / "cancelled").exists)
    world.release()
    for number, client in list(enumerate(clients))[1:]:
        assert client.response(1)["result"]["structuredContent"] == {"of": number}
        assert [one["params"]["progressToken"] for one in client.heard("notifications/progress")] == [1, 1]
    assert len(world.children()) == 1


def test_mirrored_headers_must_agree_with_the_body(world: World) -> None:
    world.start(over_http=True)
    client = world.http(MODERN)
    deploy = client.message("tools/call", name="deploy", arguments={"region": "eu"})
    right = {"Mcp-Param-Region": "eu"}
    for wrong in [
        {"Mcp-Name": "look"},
        {"Mcp-Name": "deploy.0"},
        {"Mcp-Name": None},
        {"Mcp-Method": "tools/list"},
        {"Mcp-Method": None},
        {"MCP-Protocol-Version": "2025-11-25"},
        {"Mcp-Param-Region": "us"},
        {"Mcp-Param-Region": None},
        {"Mcp-Param-Region": "=?base64?!?="},
    ]:
        reply = client.post(deploy, right | wrong)
        assert (reply.status, reply.last["error"]["code"]) == (400, -32020), wrong
    assert world.runs() == []
    assert client.post(deploy, {"Mcp-Param-Region": "=?base64?ZXU=?=", "Mcp-Param-Other": "x"}).status == 200
    headers = world.received("tools/call")[0]["headers"]
    assert [headers[f"mcp-{name}"] for name in ["name", "param-region", "param-other"]] == [
        "deploy",
        "eu",
        "x",
    ]


@pytest.mark.parametrize("place", ["local", "bridge"])
def test_mirrored_headers_are_made_for_a_client_on_stdio(world: World, place: str) -> None:
    world.start(over_http=True)
    region = " Zürich\r\nX: y"
    assert said(world.stdio(place, MODERN).call("deploy", region=region)) == "done"
    headers = world.received("tools/call")[0]["headers"]
    assert headers["mcp-param-region"] == f"=?base64?{base64.b64encode(region.encode()).decode()}?="


def test_a_modern_request_is_refused_with_the_prescribed_code_and_status(world: World) -> None:
    world.start()
    client = world.http(MODERN)

    def refused(method: str, meta: dict[str, object], version: str = MODERN) -> tuple[int, int]:
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": {"_meta": meta}}
        reply = client.post(message, {"MCP-Protocol-Version": version})
        return reply.status, reply.last["error"]["code"]

    assert (
        refused("tools/list", {VERSION: MODERN}) == refused("tools/list", {CAPABILITIES: {}}) == (400, -32602)
    )
    assert refused("tools/list", {VERSION: "2099-01-01", CAPABILITIES: {}}, "2099-01-01") == (400, -32022)
    for gone in ["initialize", "ping", "logging/setLevel", "tasks/list", "tasks/result"]:
        assert refused(gone, {VERSION: MODERN, CAPABILITIES: {}}) == (404, -32601), gone
    assert client.request("GET").status == client.request("DELETE").status == 405
    assert world.received() == []


def test_a_message_past_a_limit_is_refused_and_the_session_goes_on(world: World) -> None:
    world.start()
    local, hosted = world.stdio(), world.http("2025-03-26")
    local.send("tools/call", name="post", arguments={"text": "x" * 8 * MIB})
    assert "larger than" in local.response(None)["error"]["message"]
    assert hosted.post("", {"Content-Length": str(8 * MIB + 1)}).status == 413
    assert hosted.post([hosted.message("ping") for _ in range(101)]).status == 400
    for client in [local, hosted]:
        assert "bytes" in said(client.call("post", text="x" * 5 * MIB))
        assert len(client.call("look", text="x" * MIB)["structuredContent"]["text"]) == MIB
    assert world.runs() == ["look", "look"]


def test_requests_past_the_limits_of_a_session_are_refused(world: World) -> None:
    world.start()
    client = world.stdio("local", MODERN)
    too_many = {"resourceSubscriptions": ["shop://public/hours"] * 257}
    assert "at most 256" in client.error("subscriptions/listen", notifications=too_many)["message"]
    ids = [client.send("tools/call", name="slow") for _ in range(256)]
    assert "in flight" in client.error("tools/call", name="wipe")["message"]
    world.release()
    assert {said(client.response(id)["result"]) for id in ids} == {"done"}
    assert world.runs() == ["slow"] * 256


@pytest.mark.parametrize("over_http", [True, False])
def test_a_result_past_the_limit_leaves_the_call_unknown(world: World, over_http: bool) -> None:
    world.start(over_http=over_http)
    client = world.http()
    assert refusal(client.call("big", bytes=64 * MIB))["status"] == "unknown"
    assert len(said(client.call("big", bytes=MIB))) == MIB
