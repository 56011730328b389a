"""Who may use `/mcp/NAME` and `--listen`, and what a server over HTTP is sent."""

import json
import time
from contextlib import closing
from http.client import HTTPConnection

import pytest
from wire import MODERN, PATIENCE
from world import EVERY_TOOL, World, everywhere, in_both_eras

from clients import eventually, refusal, said


@pytest.mark.parametrize("listens", [False, True])
def test_a_foreign_origin_or_host_is_forbidden(world: World, listens: bool) -> None:
    world.start()
    client = world.http(MODERN, url=world.listen() if listens else None)
    look, own = client.message("tools/call", name="look"), client.url.netloc
    for headers in [
        {"Origin": "https://shop.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": f"http://{own}.shop.example"},
        {"Host": "shop.example"},
        {"Host": "shop.example", "Origin": "http://shop.example"},
        {"Host": "localhost.shop.example"},
    ]:
        assert client.post(look, headers).status == 403, headers
    assert world.received() == []
    for headers in [{"Origin": f"http://{own}"}, {"Host": f"localhost:{client.url.port}"}]:
        assert client.post(look, headers).status == 200


def test_only_an_agents_token_is_taken(world: World) -> None:
    world.start(grants=["mcp_server:shop#invoke@user:maria"])
    client = world.http(MODERN)
    look = client.message("tools/call", name="look")
    for token in [None, "Bearer wrong"]:
        reply = client.post(look, {"Authorization": token})
        assert reply.status == 401 and reply.headers["WWW-Authenticate"].startswith("Bearer")
    for subject in ["user:maria", "user:admin"]:
        assert client.post(look, {"Authorization": f"Bearer {world.token(subject)}"}).status == 403
        for place in ["local", "bridge"]:
            started = world.run(*world.gateway(place), subject=subject)
            assert (started.returncode, started.stdout) == (2, "") and "agent" in started.stderr
    assert (world.folder / "pids").read_text() == ""


def test_a_session_belongs_to_its_agent_and_ends_when_deleted(world: World) -> None:
    world.start(grants=[EVERY_TOOL, "mcp_server:shop#invoke@agent:other"])
    client = world.http()
    look, theirs = client.message("tools/call", name="look"), f"Bearer {world.token('agent:other')}"
    for method, body in [("POST", json.dumps(look)), ("GET", None), ("DELETE", None)]:
        assert client.request(method, body, {"Authorization": theirs}).status == 404
        assert client.request(method, body, {"Authorization": None}).status == 401
    assert client.post(look, {"Mcp-Session-Id": None}).status == 400
    assert client.post(look, {"MCP-Protocol-Version": "2020-01-01"}).status == 400
    assert client.post(look, {"MCP-Protocol-Version": None}).status == 200
    assert client.request("DELETE").status == 200
    assert client.post(look).status == 404
    assert world.runs() == ["look"]
    eventually(lambda: not world.children())


@in_both_eras
def test_a_stream_ends_with_its_token(world: World, version: str) -> None:
    world.start()
    made = world.api("POST", "tokens", {"subject": "agent:bot"})
    client = world.http(version, headers={"Authorization": f"Bearer {made['token']}"})
    client.listen(toolsListChanged=True) if client.is_modern else client.open_stream()
    world.api("DELETE", f"tokens/{made['id']}")
    eventually(lambda: client.sockets["listening" if client.is_modern else "stream"].fileno() < 0)
    assert client.post(client.message("tools/list")).status == 401
    if client.is_modern:
        eventually(lambda: world.received("notifications/cancelled"))


@everywhere
def test_the_server_gets_its_own_credential_and_nothing_of_the_clients(world: World, place: str) -> None:
    world.start(over_http=True, shop={"headers": {"X-Key": "${SHOP_KEY}"}})
    how = {
        "local": {"flags": ["--header", "X-Key: ${KEY}"], "env": {"KEY": "the shop's key"}},
        "hosted": {"headers": {"Cookie": "mine", "X-Key": "mine"}},
    }
    client = world.connect(place, **how.get(place, {}))
    client.call("look")
    for entry in world.received():
        assert entry["headers"]["x-key"] == "the shop's key"
        assert not {"authorization", "cookie"} & entry["headers"].keys()
    assert world.token("agent:bot") not in (world.folder / "received").read_text()
    assert "the shop's key" not in json.dumps(client.inbox) + world.log() + world.cli("servers", "--json")


def test_a_header_is_taken_from_a_variable_and_a_mistake_quotes_no_secret(world: World) -> None:
    world.start(over_http=True)
    world.stdio(flags=["--header-from", "X-Key=KEY"], env={"KEY": "${literal}"})
    assert world.received()[0]["headers"]["x-key"] == "${literal}"
    for wrong in ["X-Key=hunter2", "X-Key: hunter2"]:
        started = world.run(*world.gateway("local", flags=["--header-from", wrong]), subject="agent:bot")
        assert (
            started.returncode == 2 and "--header-from" in started.stderr and "hunter2" not in started.stderr
        )


def test_a_servers_401_is_no_challenge_to_the_client(world: World) -> None:
    world.start(over_http=True)
    client = world.http()
    reply = client.post(client.message("tools/call", name="status", arguments={"status": 401, "message": ""}))
    assert (reply.status, reply.headers["WWW-Authenticate"]) == (200, None)
    assert "credential" in said(reply.last["result"])


@everywhere
def test_a_session_that_the_server_forgot_is_renewed(world: World, place: str) -> None:
    world.start(over_http=True)
    client = world.connect(place)
    assert said(client.call("look")) == "done"
    world.shop.sessions.clear()
    assert said(client.call("post")) == "done"
    assert (world.runs(), len(world.received("initialize"))) == (["look", "post"], 2)


@pytest.mark.parametrize(("status", "message"), [(404, "Session not found"), (400, "No valid session ID")])
def test_a_call_that_is_refused_for_its_session_is_sent_once_more(
    world: World, status: int, message: str
) -> None:
    world.start(over_http=True)
    result = world.http().call("status", status=status, message=message)
    assert "forgotten the session" in said(result)
    assert len(world.runs()) == len(world.received("initialize")) == 2


def test_a_call_that_may_have_run_is_never_resent(world: World) -> None:
    world.start(over_http=True)
    client = world.http()
    assert refusal(client.call("drop"))["status"] == "unknown"
    for status in [303, 400, 408, 409, 500, 504]:
        assert refusal(client.call("status", status=status, message=""))["status"] == "unknown"
    for status, message in [(404, "No such order"), (400, "The checkout session has expired")]:
        error = client.error("tools/call", name="status", arguments={"status": status, "message": message})
        assert error["message"] == message
    assert world.runs() == ["drop", *["status"] * 8]


def test_a_stream_that_the_server_breaks_off_is_taken_up_again(world: World) -> None:
    world.start(over_http=True)
    assert said(world.stdio().call("resume")) == "resumed"
    assert world.runs() == ["resume"]


def test_dead_servers_do_not_hold_up_a_healthy_one_and_are_named(world: World) -> None:
    exits, mute = {"command": "sh", "args": ["-c", "exit 7"]}, {"command": "sleep", "args": ["120"]}
    world.start(servers={"exits": exits, "mute": mute})
    greeting = {"protocolVersion": "2025-11-25", "capabilities": {}}
    world.http(server="mute", opened=False).send("initialize", **greeting)
    assert (
        "exit status: 7"
        in world.http(server="exits", opened=False).error("initialize", **greeting)["message"]
    )
    began = time.monotonic()
    assert "look" in world.http().tools() and time.monotonic() - began < 9
    status = world.run("servers", "--json")
    failures = {one["name"]: one["health"].get("failure") for one in json.loads(status.stdout)}
    assert (status.returncode, failures["shop"]) == (1, None)
    assert "exit status: 7" in failures["exits"] and "did not answer" in failures["mute"]


def test_listen_takes_only_a_loopback_address(world: World) -> None:
    world.start()
    started = world.run(*world.gateway("local", flags=["--listen", "0.0.0.0:0"]), subject="agent:bot")
    assert started.returncode == 2 and "loopback" in started.stderr


def test_a_body_in_tiny_chunks_arrives_whole(world: World) -> None:
    world.start()
    client, note = world.http(url=world.listen()), "\u00e9\U0001f600" * 5000
    call = client.message("tools/call", name="look", arguments={"note": note})
    body = json.dumps(call, ensure_ascii=False).encode()
    with closing(HTTPConnection(client.url.netloc, timeout=PATIENCE)) as connection:
        connection.request("POST", client.url.path, (bytes([byte]) for byte in body), client.headers)
        assert b"done" in connection.getresponse().read()
    assert [call["params"]["arguments"] for call in world.received("tools/call")] == [{"note": note}]


def test_a_session_keeps_no_large_greeting(world: World) -> None:
    world.start()
    greeting = {"protocolVersion": "2025-11-25", "capabilities": {}, "more": "x" * 300_000}
    assert "at most" in world.http(opened=False).error("initialize", **greeting)["message"]
    assert world.received("initialize") == []


def test_large_calls_wait_for_those_in_flight_though_their_clients_have_gone(world: World) -> None:
    world.start()
    client = world.http()
    for count in range(1, 6):
        id = client.send("tools/call", name="slow", _meta={"note": "x" * 7_000_000})
        if count < 5:
            eventually(lambda count=count: len(world.runs()) == count)
            client.hang_up(id)
    time.sleep(1)
    assert said(client.call("look")) == "done"
    assert world.runs() == [*["slow"] * 4, "look"]
    world.release()
    assert "result" in client.response(id)
