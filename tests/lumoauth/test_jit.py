"""Just-in-time permissions, through both clients."""

import base64
import json
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import lumoauth_api_client as generated
import pytest
from lumoauth import JITContext, LumoAuth, LumoAuthAgent
from lumoauth.errors import LumoAuthApiError
from server import PATIENCE, Server

POLICY = """
agents:
  - {id: analyst, capabilities: ["file_access:*", "delegate:on_behalf"]}
  - {id: newcomer}
  - {id: thrifty, budgetPolicy: {max_api_calls_per_hour: 0}}
users:
  - {id: maria, email: maria@example.com, roles: [reader]}
  - {id: rita, roles: [reviewer]}
roles: {reviewer: [actions.approve], reader: [file_access.read]}
tuples: ["file_access:scratch.txt#delete@agent:analyst"]
policies:
  - {name: no-secrets, effect: deny, resource_type: file_access, resource: "secrets/*", message: Not those.}
"""

Json = dict[str, Any]


def file(action: str, name: str = "report.pdf") -> Json:
    return {"type": "file_access", "actions": [action], "identifier": name}


SECRET = file("read", "secrets/key")


def refusal(call: Callable[[], object]) -> tuple[int, str]:
    with pytest.raises(LumoAuthApiError) as refused:
        call()
    return refused.value.status_code, refused.value.code


def introspect(server: Server, token: str) -> Json:
    return server.call("POST", "oauth/introspect", server.admin, data={"token": token}).json()


def ask(client: LumoAuth, details: Json) -> Json:
    return client.jit.request(client.jit.create_task()["task_id"], details)


@pytest.fixture
def agent(server: Server) -> LumoAuthAgent:
    signed_in = server.agent("analyst", server.token("agent:analyst"))
    assert signed_in.authenticate()
    return signed_in


@pytest.fixture
def client(server: Server, agent: LumoAuthAgent) -> LumoAuth:
    return server.sdk(agent.access_token)


@pytest.fixture
def reviewer(server: Server) -> str:
    return server.token("user:rita", "jit:approve")


class Files(ThreadingHTTPServer):
    """A resource server. It wants a live JIT token with `needed`, and notes every request."""

    def __init__(self, sayso: Server) -> None:
        super().__init__(("127.0.0.1", 0), FileHandler)
        self.sayso, self.needed, self.url = sayso, file("read"), f"http://127.0.0.1:{self.server_port}/"
        self.answers: list[int] = []


class FileHandler(BaseHTTPRequestHandler):
    server: Files

    def do_GET(self) -> None:
        claims = introspect(self.server.sayso, self.headers.get("Authorization", "Bearer -").split()[1])
        status = 200 if claims.get("authorization_details") == [self.server.needed] else 403
        self.server.answers.append(status)
        self.send_response(status)
        needed = base64.b64encode(json.dumps(self.server.needed).encode()).decode()
        self.send_header("Insufficient-Authorization-Details", needed)
        self.end_headers()

    do_POST = do_GET


@pytest.fixture
def files(server: Server) -> Iterator[Files]:
    with Files(server) as running:
        threading.Thread(target=running.serve_forever, args=[0.01]).start()
        yield running
        running.shutdown()


def test_a_low_risk_request_gets_one_token_that_ends_with_its_task(server: Server, client: LumoAuth) -> None:
    task = client.jit.create_task(name="Quarterly report", task_type="analysis")
    assert (task["agent_id"], bool(task["caep_session_id"])) == ("analyst", True)
    asked = client.jit.request(task["task_id"], file("read"), justification="To sum it up")
    assert (asked["status"], asked["risk_level"], asked["granted_ttl"]) == ("approved", "low", 300)
    assert asked["token_url"] == f"{server.prefix}/jit/request/{asked['request_id']}/token"
    assert client.jit.get_status(asked["request_id"])["status"] == "approved"

    token = client.jit.get_token(asked["request_id"])
    assert (token["expires_in"], token["authorization_details"]) == (300, [file("read")])
    assert refusal(lambda: client.jit.get_token(asked["request_id"])) == (403, "token_already_issued")
    told = introspect(server, token["access_token"])
    assert (told["active"], told["task_id"]) == (True, task["task_id"])
    assert server.call("GET", "agents/me", token["access_token"]).status_code == 401

    unfetched = client.jit.request(task["task_id"], file("read"))
    completed = client.jit.complete_task(task["task_id"])
    assert (completed["status"], client.jit.complete_task(task["task_id"])) == ("completed", completed)
    assert introspect(server, token["access_token"]) == {"active": False}
    assert refusal(lambda: client.jit.get_token(unfetched["request_id"])) == (403, "task_not_active")
    assert refusal(lambda: client.jit.request(task["task_id"], file("read"))) == (400, "task_not_active")


def test_leaving_the_context_ends_its_tokens(server: Server, agent: LumoAuthAgent, files: Files) -> None:
    with JITContext(agent) as jit:
        assert jit.create_task(name="Read").startswith("task_")
        token = jit.get_token(jit.request_permission(file("read"))["request_id"])
        assert jit.call(token, "GET", files.url).status_code == 200
    assert jit.call(token, "GET", files.url).status_code == 403


@pytest.mark.parametrize(("verb", "status"), [("approve", "approved"), ("deny", "denied")])
def test_the_context_polls_until_a_reviewer_decides(
    server: Server, agent: LumoAuthAgent, reviewer: str, verb: str, status: str
) -> None:
    with JITContext(agent) as jit, ThreadPoolExecutor() as pool:
        task = jit.create_task()
        waiting = pool.submit(
            jit.request_permission, file("delete"), poll_interval=0.05, poll_timeout=PATIENCE
        )
        while not (pending := [one for one in server.sdk(reviewer).jit.pending() if one["task_id"] == task]):
            assert not waiting.done()
            time.sleep(0.05)
        assert (pending[0]["risk_level"], pending[0]["authorization_details"]) == ("high", file("delete"))
        said = {"notes" if verb == "approve" else "reason": "Between us", "agent_message": "For you"}
        path = f"jit/{verb}/{pending[0]['request_id']}"
        assert server.call("POST", path, reviewer, json=said).json()["status"] == status
        assert server.call("POST", path, reviewer).json()["error"] == "request_not_pending"
        result = waiting.result()
        assert (result["status"], result["has_notes"], result["agent_message"]) == (status, True, "For you")
        assert "Between us" not in json.dumps(result)


def test_only_a_reviewer_lists_what_is_pending(server: Server, agent: LumoAuthAgent, reviewer: str) -> None:
    assert refusal(JITContext(agent).list_pending_requests)[0] == 403
    assert refusal(server.sdk(server.token("user:rita", "actions.read")).jit.pending)[0] == 403
    asked = ask(server.sdk(agent.access_token), file("delete"))
    listed = JITContext(agent, delegated_token=reviewer).list_pending_requests()
    assert asked["request_id"] in [one["request_id"] for one in listed]


def test_a_request_is_in_the_one_inbox(server: Server, client: LumoAuth) -> None:
    asked = client.jit.request(
        client.jit.create_task()["task_id"], file("delete"), justification="Tidy\x1b[2J"
    )
    cards = server.cli("approvals")
    assert all(part in cards for part in [asked["request_id"], "high (55 of 100)", "Tidy\\u001b[2J"])
    server.cli("approvals", "approve", asked["request_id"])
    assert client.jit.get_token(asked["request_id"])["token_type"] == "Bearer"


def test_evaluating_with_a_result_closes_the_task(agent: LumoAuthAgent, client: LumoAuth) -> None:
    assert client.jit.evaluate_task(client.jit.create_task()["task_id"], result="failed")["active"] is False
    with JITContext(agent) as jit:
        jit.create_task()
        assert jit.evaluate_task(notes="Done")["active"] is False
    task = client.jit.create_task()["task_id"]
    assert refusal(lambda: client.jit.evaluate_task(task, result="revoked")) == (400, "invalid_request")


def test_a_tuple_takes_twenty_points_off_and_the_log_says_so(server: Server, client: LumoAuth) -> None:
    asked = ask(client, file("delete", "scratch.txt"))
    assert (asked["status"], asked["risk_score"]) == ("approved", 35)
    logged = server.audit("jit.permission_requested")[0]["context"]
    told = [logged[key] for key in ["request_id", "pdp_consulted", "pdp_decision", "risk_level"]]
    assert told == [asked["request_id"], True, "allow", "medium"]


def test_an_escalation_succeeds_on_the_second_try(agent: LumoAuthAgent, files: Files) -> None:
    with JITContext(agent) as jit:
        jit.create_task()
        assert jit.call_with_escalation("GET", files.url).status_code == 200
    assert files.answers == [403, 200]


def test_a_users_token_stands_for_their_consent(server: Server, agent: LumoAuthAgent) -> None:
    with JITContext(agent) as jit:
        jit.create_task(on_behalf_of="maria@example.com")
        asked = jit.request_permission(file("read"), wait_for_approval=False)
        assert (asked["status"], asked["delegation_consent_required"]) == ("pending", True)
        path = f"jit/approve/{asked['request_id']}"
        assert server.call("POST", path, server.admin).status_code == 403
        assert server.call("POST", path, server.token("user:maria")).json()["status"] == "approved"
    with JITContext(agent) as jit:
        assert jit.delegate_on_behalf_of(server.token("user:maria", "file_access.read"))
        jit.create_task(on_behalf_of="maria@example.com")
        assert jit.request_permission(file("read"), wait_for_approval=False)["status"] == "approved"


def test_requests_count_against_the_budget(server: Server) -> None:
    thrifty = server.sdk(server.token("agent:thrifty"))
    assert refusal(lambda: ask(thrifty, file("read"))) == (429, "budget_exceeded")


def test_the_generated_client_goes_through_the_whole_flow(
    server: Server, agent: LumoAuthAgent, reviewer: str
) -> None:
    api, review = (generated.JitApi(server.generated(token)) for token in [agent.access_token, reviewer])
    org = server.org
    parent = api.create_task(org)
    task = api.create_task(org, generated.CreateTaskRequest(name="Tidy", parent_task_id=parent.task_id))
    assert task.expires_at == parent.expires_at
    request = generated.RequestPermissionRequest(task_id=task.task_id, authorization_details=file("delete"))
    first, second = api.request_permission(org, request), api.request_permission(org, request)
    assert (first.status, first.expires_at is not None, bool(first.message)) == ("pending", True, True)
    assert api.get_request_status(org, first.request_id).delegation_consent_required is False

    listed = review.list_pending_requests(org)
    assert (listed.data, listed.count) == (listed.pending_requests, len(listed.data))
    assert (
        review.approve_request(org, first.request_id, generated.ApproveRequestRequest(ttl=60)).granted_ttl
        == 60
    )
    assert review.deny_request(org, second.request_id, generated.DenyRequestRequest()).status == "denied"
    assert api.get_request_token(org, first.request_id).expires_in == 60
    assert api.evaluate_task(org, task.task_id)["active"] is True
    assert api.complete_task(org, parent.task_id).completed_at is not None
    assert api.evaluate_task(org, task.task_id)["active"] is False


# What sayso does differently from LumoAuth, on purpose.


def test_an_agent_that_was_granted_nothing_gets_nothing_unasked(serve: Callable[..., Server]) -> None:
    bare = serve("agents: [{id: newcomer}]")
    asked = ask(bare.sdk(bare.token("agent:newcomer")), file("read"))
    assert (asked["status"], asked["risk_level"]) == ("pending", "low")


def test_a_new_task_escapes_no_deny_and_a_child_escapes_no_count(
    server: Server, agent: LumoAuthAgent, client: LumoAuth
) -> None:
    root = client.jit.create_task()["task_id"]
    for _ in range(3):
        child = server.call("POST", "jit/task", agent.access_token, json={"parent_task_id": root}).json()
        asked = client.jit.request(child["task_id"], SECRET)
        assert (asked["status"], asked["deny_reason"], asked["risk_score"]) == (
            "denied",
            "denied_by_policy",
            100,
        )
    assert refusal(lambda: client.jit.request(root, file("read"))) == (400, "task_not_active")
    assert ask(client, SECRET)["status"] == "denied"


def test_a_request_with_no_actions_is_refused(client: LumoAuth) -> None:
    details = {"type": "file_access", "identifier": "secrets/key"}
    assert refusal(lambda: ask(client, details)) == (400, "invalid_authorization_details")


def test_a_token_is_signed_with_a_key_that_its_verifier_lacks(server: Server, client: LumoAuth) -> None:
    token = client.jit.get_token(ask(client, file("read"))["request_id"])["access_token"]
    header = json.loads(base64.urlsafe_b64decode(token.split(".")[0] + "=="))
    [key] = [
        key
        for key in server.call("GET", ".well-known/jwks.json").json()["keys"]
        if key["kid"] == header["kid"]
    ]
    assert (header["alg"], key["kty"], "d" in key) == ("ES256", "EC", False)


def test_a_callback_url_is_never_called(server: Server, agent: LumoAuthAgent, files: Files) -> None:
    task = server.call("POST", "jit/task", agent.access_token).json()["task_id"]
    body = {"task_id": task, "authorization_details": file("delete"), "callback_url": files.url}
    asked = server.call("POST", "jit/request", agent.access_token, json=body).json()
    assert asked["status_url"].startswith("/orgs/")
    server.administer("POST", f"jit/approve/{asked['request_id']}")
    assert server.call("GET", asked["status_url"], agent.access_token).json()["status"] == "approved"
    assert files.answers == []
    assert files.url not in server.cli("actions", "show", asked["request_id"], "--json")


def test_what_a_resource_server_asks_for_is_judged_like_anything_else(
    agent: LumoAuthAgent, files: Files
) -> None:
    files.needed = SECRET
    with JITContext(agent) as jit:
        jit.create_task()
        assert jit.call_with_escalation("GET", files.url).status_code == 403
    assert files.answers == [403]
