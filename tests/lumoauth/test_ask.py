"""Ask, tool checks and budgets."""

from collections.abc import Callable
from datetime import datetime, timezone
from typing import Any

import pytest
from lumoauth import LumoAuthRateLimitError, require_capability
from lumoauth_api_client import AgentsApi, AskRequest, AuthorizeMcpRequest
from server import Server

POLICY = """
agents:
  - {id: bot, capabilities: ['Read:Documents', 'billing.**', 'mcp_tool.invoke', 'delegate:on_behalf', 'vault.*']}
users: [{id: maria, roles: [clerk]}]
roles: {clerk: [billing.invoice.read, billing.invoice.void, wiki.read]}
tuples:
  - document:7#edit@agent:bot
  - mcp_server:files#invoke@agent:bot
resources: [{type: vault, id: v1, attributes: {secret: true}}, {type: vault, id: v2, attributes: {secret: false}}]
policies:
  - {name: no-voids, effect: deny, resource_type: billing, action: invoice.void, message: Nothing is voided.}
  - {name: secrets, effect: deny, resource_type: vault, when: resource.secret}
  - {name: watched, effect: require_approval, resource_type: billing.card, action: charge}
  - {name: no-rm, effect: deny, resource_type: mcp_tool, resource: files/rm}
  - {name: no-etc, effect: deny, resource_type: mcp_tool, resource: files/cat, when: input.path == '/etc'}
  - {name: local, effect: allow, resource_type: lan, when: context.ip == '127.0.0.1' && pep.ip == '10.0.0.1'}
"""


@pytest.mark.parametrize(
    ("action", "context", "allowed", "decided_by"),
    [
        ("read:documents", None, True, "capability"),
        ("READ-documents", None, True, "capability"),
        ("billing.invoice.read", None, True, "capability"),
        ("document.edit", {"resource_id": "7"}, True, "pdp"),
        ("document.edit", {"id": 7}, True, "pdp"),
        ("document.edit", {"resource_id": "8", "id": "7"}, False, "pdp"),
        ("document.edit", None, False, "pdp"),
        ("Billing:Invoice-Void", None, False, "deny_override"),
        ("billing.card.charge", None, False, "pdp"),
        ("vault.open", {"id": "v2"}, True, "capability"),
        ("vault.open", None, False, "deny_override"),
        ("lan.scan", {"ip": "10.0.0.1"}, True, "pdp"),
    ],
)
def test_each_decided_by(server: Server, action: str, context: Any, allowed: bool, decided_by: str) -> None:
    agents = server.sdk(server.token("agent:bot")).agents
    answer = agents.ask(action, context)
    # The SDK takes any truthy value for a yes, so this must be a JSON boolean.
    assert answer["allowed"] is allowed is agents.is_allowed(action, context)
    assert (answer["decided_by"], answer["action"], answer["context"]) == (decided_by, action, context or {})
    entry = server.administer("GET", f"admin/audit-logs/{answer['audit_id']}")["data"]
    assert entry["eventType"] == ("agent.ask_allowed" if allowed else "agent.ask_denied")
    assert (entry["actorId"], entry["context"]["decided_by"]) == ("bot", decided_by)


def test_with_no_rules_a_deny_is_the_capabilities(serve: Callable[..., Server]) -> None:
    server = serve("agents: [{id: bot}]")
    assert server.sdk(server.token("agent:bot")).agents.ask("a.b")["decided_by"] == "capability"


def test_the_reason_is_the_policys_message_and_never_its_name(server: Server) -> None:
    agents = server.sdk(server.token("agent:bot")).agents
    assert agents.ask("billing.invoice.void")["reason"] == "Nothing is voided."
    waiting = agents.ask("billing.card.charge")
    assert waiting["approval_required"] is True and "watched" not in str(waiting)


def test_a_caller_supplies_no_resource_attribute(server: Server) -> None:
    claims = {"id": "v1", "secret": False, "resource": {"secret": False}, "resource.secret": False}
    assert not server.sdk(server.token("agent:bot")).agents.is_allowed("vault.open", claims)


def test_a_caller_supplies_no_time(serve: Callable[..., Server]) -> None:
    server = serve("""
agents: [{id: bot}]
policies: [{name: never, effect: allow, when: context.hour == 99}]
""")
    sdk = server.sdk(server.token("agent:bot"))
    assert not sdk.agents.is_allowed("door.open", {"hour": 99})
    assert not sdk.abac.is_allowed("door", "open", context={"hour": 99})
    assert not sdk.permissions.check("door.open", {"hour": 99})


@pytest.mark.parametrize(
    "body",
    [
        {},
        {"action": None},
        {"action": "billing.*"},
        {"action": "a b"},
        {"action": "a.b", "context": {"id": [1]}},
    ],
)
def test_a_malformed_ask_is_refused(server: Server, body: Any) -> None:
    assert server.call("POST", "agents/ask", server.token("agent:bot"), json=body).status_code == 400


def test_a_user_asks_by_their_roles(server: Server) -> None:
    agents = server.sdk(server.token("user:maria")).agents
    assert agents.ask("wiki.read")["decided_by"] == "capability"
    assert agents.ask("billing.invoice.void")["decided_by"] == "deny_override"


def test_a_token_is_cut_to_its_scope_and_a_delegated_one_to_its_user(server: Server) -> None:
    secret = server.administer("POST", "admin/agents/bot/rotate-credentials")["data"]["clientSecret"]
    auth = server.sdk().auth
    whole = auth.client_credentials("bot", secret)["access_token"]
    narrow = auth.client_credentials("bot", secret, scopes=["read:documents"])["access_token"]
    delegated = auth.token_exchange(server.token("user:maria"), actor_token=whole)["access_token"]

    def allowed(token: str) -> list[str]:
        asked = [
            "read:documents",
            "billing.invoice.read",
            "billing.invoice.void",
            "wiki.read",
            "document.edit",
        ]
        return [action for action in asked if server.sdk(token).agents.is_allowed(action, {"id": "7"})]

    assert allowed(whole) == ["read:documents", "billing.invoice.read", "document.edit"]
    assert allowed(narrow) == ["read:documents"]
    assert allowed(delegated) == ["billing.invoice.read"]
    assert server.audit("agent.ask_allowed")[0]["context"]["userId"] == "maria"


def test_the_generated_client_asks_and_checks_tools(server: Server) -> None:
    agents = AgentsApi(server.generated(server.token("agent:bot")))
    assert agents.ask(server.org, AskRequest(action="read:documents")).allowed is True
    for name, tool, allowed in [("files", "ls", True), ("files", "rm", False), ("mail", "send", False)]:
        answer = agents.authorize_mcp(server.org, AuthorizeMcpRequest(server_id=name, tool=tool))
        assert (answer.allowed, answer.agent_id) == (allowed, "bot")
        assert answer.resource == {"type": "mcp_tool", "id": f"{name}/{tool}"}
    assert [entry["context"]["decided_by"] for entry in server.audit("mcp.tool_denied")] == [
        "pdp",
        "deny_override",
    ]
    assert server.audit("mcp.tool_allowed")[0]["targetId"] == "files/ls"


def test_a_tool_check_reads_the_arguments_that_it_is_given(server: Server) -> None:
    for arguments, allowed in [({"path": "/tmp"}, True), ({"path": "/etc"}, False), (None, False)]:
        body = {"server_id": "files", "tool": "cat", "arguments": arguments}
        answer = server.call("POST", "agents/me/mcp/authorize", server.token("agent:bot"), json=body)
        assert answer.json()["allowed"] is allowed


def test_either_spelling_is_a_capability_and_the_server_outlasts_the_sdks_cache(server: Server) -> None:
    made = server.administer("POST", "admin/agents", {"name": "Finder", "capabilities": ["tool:search_web"]})[
        "data"
    ]
    agent = server.agent(made["id"], made["clientSecret"])
    search = require_capability("tool:search_web")(lambda _: "found")
    assert search(agent) == "found" and agent.has_capability("tool.search_web")
    assert agent.is_allowed("tool:search_web") and agent.ask("tool:search_web")["decided_by"] == "capability"

    server.administer("PUT", f"admin/agents/{made['id']}/scopes", {"scopes": []})
    assert agent.has_capability("tool:search_web")
    assert not agent.is_allowed("tool:search_web")


def test_a_budget_counts_asks_requests_and_approvals(server: Server) -> None:
    hour = datetime.now(timezone.utc).hour
    budget = {"max_api_calls_per_hour": 3, "max_tokens_per_day": 1000}
    new = {"name": "Thrifty", "capabilities": ["delegate:on_behalf"], "budgetPolicy": budget}
    made = server.administer("POST", "admin/agents", new)["data"]
    agent = server.agent(made["id"], made["clientSecret"])
    task = agent.jit.create_task()["task_id"]
    calls = [
        lambda: agent.ask("a.b"),
        lambda: agent.jit.request(task, {"type": "file_access", "actions": ["read"]}),
        lambda: agent.approvals.create(task_id="t", reason="Why", on_behalf_of="maria"),
    ]
    for call in calls:
        call()
    status, refusals = agent.get_budget_status(), []
    for call in calls:
        try:
            call()
        except LumoAuthRateLimitError as refusal:
            refusals.append((refusal.body["error"], 0 < refusal.retry_after <= 3600))
    if datetime.now(timezone.utc).hour != hour:
        pytest.skip("the hour turned during the test")
    assert refusals == [("budget_exceeded", True)] * 3
    assert status == {**budget, "api_calls_this_hour": 3}
    assert not agent.is_budget_exhausted()
