"""Push approvals, through both clients."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import lumoauth_api_client as generated
import pytest
from lumoauth import LumoAuth, require_approval
from lumoauth.errors import LumoAuthNotFoundError, LumoAuthPermissionDeniedError
from server import PATIENCE, Server

POLICY = """
agents: [{id: payer, capabilities: ["delegate:on_behalf"]}, {id: other}]
users: [{id: maria, email: maria@example.com}]
"""
WIRE = {"task_id": "payroll", "reason": "Wire 500 USD", "on_behalf_of": "maria@example.com"}


@pytest.fixture
def client(server: Server) -> LumoAuth:
    return server.sdk(server.token("agent:payer"))


def answered(server: Server, verb: str, ask: Callable[..., Any]) -> Any:
    """What `ask` gives once Maria has answered it."""
    maria, task = server.token("user:maria"), f"task-{time.monotonic_ns()}"
    with ThreadPoolExecutor() as pool:
        question = WIRE | {"task_id": task, "meta": {"amount": 500}}
        waiting = pool.submit(ask, **question, poll_interval_s=0.05, timeout_s=PATIENCE)
        while not (
            mine := [a for a in server.call("GET", "approvals", maria).json()["data"] if a["task_id"] == task]
        ):
            assert not waiting.done(), waiting.result()
            time.sleep(0.05)
        assert mine[0]["meta"] == {"amount": 500}
        path = f"approvals/{mine[0]['approval_token']}/{verb}"
        assert server.call("POST", path, server.admin).status_code == 403
        assert server.call("POST", path, maria).status_code == 200
        assert server.call("POST", path, maria).json()["error"] == "request_not_pending"
        return waiting.result()


def test_require_returns_the_users_yes_with_their_number(server: Server, client: LumoAuth) -> None:
    result = answered(server, "approve", client.approvals.require)
    assert (result.status, result.impact, result.reason) == ("approved", "medium", "Wire 500 USD")
    assert isinstance(result.approved_by["user_id"], int)
    assert result.responded_at
    assert server.audit("approval.approved")[0]["actorId"] == "maria"


def test_require_returns_the_users_no(server: Server, client: LumoAuth) -> None:
    result = answered(server, "deny", client.approvals.require)
    assert (result.status, result.approved_by) == ("denied", None)
    assert server.audit("approval.denied")[0]["targetId"] == result.token


def test_the_agents_own_helper_works_too(server: Server) -> None:
    agent = server.agent("payer", server.token("agent:payer"))
    assert agent.authenticate()
    assert answered(server, "approve", lambda **asked: require_approval(agent, **asked)).status == "approved"


@pytest.mark.parametrize("user", ["maria", "nobody@example.com"])
def test_with_no_answer_it_stays_pending_whether_or_not_the_user_exists(client: LumoAuth, user: str) -> None:
    created = client.approvals.create(**WIRE | {"on_behalf_of": user})
    assert (created["status"], client.approvals.get_status(created["approval_token"])) == ("pending", created)
    assert client.approvals.wait(created["approval_token"], poll_interval_s=0.01, timeout_s=0.05) == created


def test_it_takes_the_delegation_right_and_is_its_agents_alone(server: Server, client: LumoAuth) -> None:
    other = server.sdk(server.token("agent:other"))
    with pytest.raises(LumoAuthPermissionDeniedError):
        other.approvals.create(**WIRE)
    with pytest.raises(LumoAuthNotFoundError):
        other.approvals.get_status(client.approvals.create(**WIRE)["approval_token"])


def test_the_generated_client_reads_an_answer_given_at_the_command_line(server: Server) -> None:
    api = generated.AgentsApi(server.generated(server.token("agent:payer")))
    token = api.create_approval(
        server.org, generated.CreateApprovalRequest(**WIRE, impact="high")
    ).approval_token
    maria = server.token("user:maria")
    assert token not in server.cli("approvals")
    assert "Wire 500 USD" in server.run("approvals", token=maria).stdout
    assert server.run("approvals", "approve", token, token=maria).returncode == 0
    status = api.get_approval_status(server.org, token)
    assert (status.status, status.impact, status.approved_by.user_id > 0) == ("approved", "high", True)


def test_the_token_is_a_handle_and_never_a_credential(server: Server, client: LumoAuth) -> None:
    token = client.approvals.create(**WIRE)["approval_token"]
    assert server.call("POST", f"approvals/{token}/approve", token).status_code == 401
    assert server.call("POST", f"approvals/{token}/approve", server.token("user:maria")).ok
    assert server.call("GET", "agents/me", token).status_code == 401
    assert (
        server.call("POST", f"/api/v1/actions/{token}/lease", server.token("agent:payer")).status_code == 404
    )
