"""No secret reaches a log, a metric, an audit export, an event, a notice or an error."""

import base64
import json
import re
from collections.abc import Callable
from typing import Any

import pytest
from world import CREDENTIAL, DETAIL, INPUT, ORG, PATIENCE, PROGRAM, TOKEN, World, eventually

pytestmark = pytest.mark.parametrize("world", ["sqlite", "postgres"], indirect=True)

URN = "urn:ietf:params:oauth"
EXCHANGE = {"grant_type": f"{URN}:grant-type:token-exchange"}
ARGUMENTS = {"amount": INPUT, INPUT: [INPUT]}
REFUND = {"action": "refund", "resource": {"type": "customer", "id": "c1"}, "effects": [], "input": ARGUMENTS}
OPENING = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "c", "version": "1"}}


def test_a_credential_wherever_one_can_go(world: World) -> None:
    secret = world.key("agent:bot", kind="client_secret")
    client = {"grant_type": "client_credentials", "client_id": "bot", "client_secret": secret}
    access = world.form(f"{ORG}/oauth/token", client).json()["access_token"]
    lent = {"subject_token": world.key("user:maria", scopes=["file.read"]), "actor_token": access}
    delegated = world.form(f"{ORG}/oauth/token", EXCHANGE | lent).json()["access_token"]
    world.credentials += [token.rpartition(".")[2] for token in (access, delegated)]

    for token in (TOKEN, f"agk_{TOKEN}", f"{access.rpartition('.')[0]}.{TOKEN}", secret, delegated, access):
        basic = base64.b64encode(f"{token}:{token}".encode()).decode()
        places = [{"Authorization": value} for value in (f"Bearer {token}", f"Basic {basic}", token)]
        places += [{"X-API-Key": token}, {"Cookie": f"{world.cookie.partition('=')[0]}={token}"}]
        routes = ["GET /api/v1/whoami", "POST /access/v1/evaluation", "POST /access/v1/requests"]
        routes += [f"POST {ORG}/agents/ask", f"POST {ORG}/jit/task", f"GET {ORG}/oauth/userinfo"]
        for line in [*routes, f"POST {ORG}/oauth/token", "POST /mcp/program", "GET /console", "GET /none"]:
            for headers in places:
                assert world.send(line, headers).status < 500
            assert world.send(f"{line}?access_token={token}", {}).status >= 400
        for fields in (
            client | {"client_secret": token},
            client | {"client_id": token, "client_secret": "bot"},
            {"grant_type": "client_credentials", "client_assertion": token}
            | {"client_assertion_type": f"{URN}:client-assertion-type:jwt-bearer"},
            {"grant_type": f"{URN}:grant-type:jwt-bearer", "assertion": token},
            EXCHANGE | {"subject_token": token},
            EXCHANGE | lent | {"actor_token": token},
        ):
            assert world.form(f"{ORG}/oauth/token", fields).status < 500
        for endpoint in ("introspect", "revoke"):
            as_bot = {"client_id": "bot", "client_secret": world.bot, "token": token}
            assert world.form(f"{ORG}/oauth/{endpoint}", as_bot).status == 200
        assert world.form("/console/sign-in", {"link": token}).status == 401
        assert world.send(f"GET /console/sign-in?link={token}", {}).status == 401
        world.run("gateway", "--server", "program", token=token)
        world.run("token", "revoke", token)
    world.assert_nothing_leaked()


def test_an_input_of_an_action_an_evaluation_or_an_access_request(world: World) -> None:
    call, bot = world.call, world.bot
    action = call(bot, "POST /api/v1/actions", REFUND).json()["action"]["actionId"]
    world.await_notices(action)
    card = world.send(f"GET /console/actions/{action}", {"Cookie": world.cookie}).text
    assert INPUT in card, "an approver must see it"
    rejection = dict(re.findall('name="(csrf|digest)" value="(.*?)"', card)) | {"reason": "No."}
    assert world.form(f"/console/actions/{action}/reject", rejection, {"Cookie": world.cookie}).status < 400
    assert call(bot, f"POST /api/v1/actions/{action}/lease").status == 409
    denied = call(bot, "POST /api/v1/actions", REFUND | {"action": "delete"}).json()["decision"]
    assert denied["kind"] == "deny"
    world.errors.append(json.dumps(denied))
    repeated = json.dumps(REFUND).replace('"amount"', f'"amount": "{INPUT}", "amount"')
    assert world.send("POST /api/v1/actions", {"Authorization": f"Bearer {bot}"}, repeated).status == 400

    question = {"subject": {"type": "agent", "id": "bot"}, "action": {"name": "refund"}}
    question |= {"resource": REFUND["resource"], "context": {"input": ARGUMENTS}}
    denial = call(bot, "POST /access/v1/evaluation", question).json()["context"]["access_request"]
    task = call(bot, "POST /access/v1/requests", question | {"denial": denial}).json()["task"]["id"]
    world.await_notices(task)
    call(world.maria, f"POST /api/v1/actions/{task}/approve").json()
    approval = call(bot, f"GET /access/v1/requests/{task}").json()["result"]["approval"]
    question["context"]["approval"] = approval
    assert call(bot, "POST /access/v1/evaluation", question).json()["decision"]
    forged = question | {"denial": {"binding_token": TOKEN}}
    assert call(bot, "POST /access/v1/requests", forged).status == 400
    world.credentials.append(denial["binding_token"].rpartition(".")[2])

    call(bot, f"POST {ORG}/agents/ask", {"action": "file.delete", "context": ARGUMENTS}).json()
    call(bot, "POST /api/v1/authz/check", {"permission": "file.delete", "context": ARGUMENTS}).json()
    checked = {"resourceType": "file", "action": "delete", "environment": ARGUMENTS}
    call(bot, f"POST {ORG}/abac/check", checked).json()
    tool = {"server_id": "program", "tool": "pay", "arguments": ARGUMENTS}
    world.errors.append(call(bot, f"POST {ORG}/agents/me/mcp/authorize", tool).json()["reason"])
    eventually(lambda: "notice.failed" in world.run("audit", "--event", "notice.failed"))
    world.assert_nothing_leaked()


def test_a_detail_of_a_jit_request_or_a_push_approval(world: World) -> None:
    call, bot, jit = world.call, world.bot, f"POST {ORG}/jit"
    task = call(bot, f"{jit}/task", {}).json()["task_id"]

    def request(**details: Any) -> Any:
        details = {"type": "file", "identifier": "a", "amount": DETAIL, DETAIL: [DETAIL]} | details
        body = {"task_id": task, "authorization_details": details, "justification": DETAIL}
        return call(bot, f"{jit}/request", body | {"callback_url": f"{world.peer_url}/hook/{DETAIL}"})

    approved, denied = (request(actions=["write"]).json()["request_id"] for _ in range(2))
    world.await_notices(denied)
    call(world.admin, f"{jit}/approve/{approved}", {"notes": DETAIL}).json()
    call(world.admin, f"{jit}/deny/{denied}", {"reason": DETAIL}).json()
    token = call(bot, f"{jit}/request/{approved}/token").json()["access_token"]
    world.credentials += token.split(".")[1:]
    assert world.form(f"{ORG}/oauth/introspect", {"token": token}, {"Authorization": f"Bearer {bot}"}).json()
    assert call(token, "GET /api/v1/whoami").status == 401
    assert call(bot, f"{jit}/request/{denied}/token").status == 403
    assert request(actions=["delete"]).json()["status"] == "denied"
    assert request(actions=[]).status == 400

    push = {"task_id": "t", "on_behalf_of": "maria", "reason": DETAIL, "meta": {DETAIL: DETAIL}}
    handle = call(bot, f"POST {ORG}/agents/me/approvals", push).json()["approval_token"]
    eventually(lambda: b'"push"' in b"".join(world.peer.received["hook"]))
    call(world.maria, f"POST {ORG}/approvals/{handle}/approve").json()
    world.assert_nothing_leaked()


def converse(world: World, exchange: Callable[[dict[str, Any]], str], tools: list[str]) -> list[str]:
    """Opens a session and calls the tools. Whatever the upstream did not itself answer is an error."""
    messages = [{"id": 0, "method": "initialize", "params": OPENING}, {"method": "notifications/initialized"}]
    for number, name in enumerate(tools, 1):
        messages += [{"id": number, "method": "tools/call", "params": {"name": name, "arguments": ARGUMENTS}}]
    answers = [exchange({"jsonrpc": "2.0"} | message) for message in messages]
    world.errors += [answer for answer in answers if "UPSTREAM" not in answer]
    return answers[2:]


def on_the_server(world: World, name: str, tools: list[str]) -> list[str]:
    headers = {"Accept": "application/json, text/event-stream"}

    def exchange(message: dict[str, Any]) -> str:
        reply = world.call(world.bot, f"POST /mcp/{name}", message, headers)
        headers.update({key: value for key, value in reply.headers.items() if key == "mcp-session-id"})
        return reply.text

    return converse(world, exchange, tools)


def beside_the_client(world: World, name: str, tools: list[str], *flags: str) -> list[str]:
    gateway = world.start("gateway", "--server", name, *flags, token=world.bot)

    def exchange(message: dict[str, Any]) -> str:
        print(json.dumps(message), file=gateway.stdin, flush=True)
        lines = gateway.stdout if "id" in message else [""]
        return next(line for line in lines if not line or "id" in json.loads(line))

    answers = converse(world, exchange, tools)
    world.errors += gateway.communicate(timeout=PATIENCE)
    return answers


def test_arguments_and_credentials_at_a_program(world: World) -> None:
    tools = ["echo", "fail", "refuse", "pay", "held", "unlisted", "die"]
    for answers in (
        on_the_server(world, "program", tools),
        beside_the_client(world, "program", tools),
        beside_the_client(world, "program", tools, "--env", "API_KEY=${KEY}", "--", *PROGRAM),
    ):
        assert [CREDENTIAL in answer and INPUT in answer for answer in answers] == [True] * 3 + [False] * 4
        assert all("sayso/refusal" in answers[at] for at in (3, 4, 6)), answers
    assert not any("UPSTREAM" in answer for answer in on_the_server(world, "missing", ["echo"]))
    world.assert_nothing_leaked()


def test_arguments_and_credentials_at_a_failing_http_server(world: World) -> None:
    for name, entry in world.policy["servers"].items():
        if "url" in entry:
            flags = ["--url", entry["url"], "--header", "Key: ${KEY}"]
            for (answer,) in (
                on_the_server(world, name, ["echo"]),
                beside_the_client(world, name, ["echo"], *flags),
            ):
                assert ("UPSTREAM" in answer) == (name == "early-none"), answer
    world.errors += [world.run("servers"), world.run("servers", "--json"), world.run("tools", "--json")]
    assert "late-cut" in world.errors[-2]
    world.assert_nothing_leaked()


def test_files_are_private_and_hold_no_credential(world: World) -> None:
    """The server and the command run with a umask of 0."""
    world.run("backup", "backup", *world.store)
    files = [world.folder / "backup", *world.folder.glob("data/*")]
    assert {file.stat().st_mode & 0o777 for file in files} == {0o600}
    assert all(folder.stat().st_mode & 0o777 == 0o700 for folder in world.folder.glob("data"))
    stored = b"".join(file.read_bytes() for file in files)
    assert not [secret for secret in [CREDENTIAL, TOKEN, *world.credentials] if secret.encode() in stored]
