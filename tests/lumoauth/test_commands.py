"""The commands that manage agents, users, roles, attributes, policies and settings."""

import json
from typing import Any

from server import Server

POLICY = "agents: [{id: support}]"


def data(server: Server, *arguments: str) -> Any:
    return json.loads(server.cli("--json", *arguments))


def test_agents(server: Server) -> None:
    made = data(server, "agents", "create", "clerk", "--capabilities", "a:b,c.*", "--calls-per-hour", "50")
    agent = server.agent("clerk", made["clientSecret"])
    assert agent.is_allowed("c.d") and made["budgetPolicy"] == {"max_api_calls_per_hour": 50}
    assert data(server, "agents", "update", "clerk", "--name", "Clerk")["capabilities"] == ["a.b", "c.*"]
    assert data(server, "agents", "update", "agent:clerk", "--capabilities")["capabilities"] == []
    assert not agent.is_allowed("c.d")
    assert "suspended" in server.cli("agents", "suspend", "support")
    assert "suspended" in server.cli("agents")
    assert "active" in server.cli("agents", "activate", "support")
    refused = server.run("agents", "delete", "support")
    assert refused.returncode == 2 and "sayso.yaml" in refused.stderr
    server.cli("agents", "delete", "clerk")
    assert json.loads(server.run("--json", "agents", "show", "clerk").stdout)["error"] == "not_found"


def test_users_roles_and_attributes(server: Server) -> None:
    server.cli("roles", "set", "editor", "Document:Read", "document.write")
    assert data(server, "roles")["data"] == [
        {"name": "editor", "permissions": ["document.read", "document.write"]}
    ]
    server.cli("users", "create", "maria", "--email", "maria@example.com", "--roles", "editor")
    check = ["check", "user:maria", "read", "document:1"]
    assert server.run(*check).returncode == 0
    server.cli("users", "suspend", "maria@example.com")
    assert server.run(*check).returncode == 1 and "suspended" in server.cli("users")
    server.cli("users", "activate", "maria")
    server.cli("users", "update", "maria", "--roles")
    assert server.run(*check).returncode == 1

    assert data(server, "attributes", "user:maria", "team=finance", "level=3") == {
        "team": "finance",
        "level": 3,
    }
    assert server.cli("attributes", "user:maria", "--remove", "team") == "level: 3"
    assert data(server, "attributes", "tool:srv/x", "tags=[1]") == {"tags": [1]}
    server.cli("users", "delete", "maria")
    server.cli("roles", "delete", "editor")
    assert [one["user"]["id"] for one in data(server, "users")["data"]] == ["admin"]


def test_policies(server: Server) -> None:
    check = ["check", "user:admin", "open", "door:1"]
    server.cli(
        "policies", "create", '{"name": "doors", "effect": "allow", "resource_type": "door", "action": "*"}'
    )
    assert server.run(*check).returncode == 0
    server.cli("policies", "disable", "doors")
    assert server.run(*check).returncode == 1 and "disabled" in server.cli("policies")
    server.cli("policies", "enable", str(data(server, "policies", "show", "doors")["id"]))
    assert data(server, "policies", "update", "doors", '{"resource": "2"}')["isActive"] is True
    assert server.run(*check).returncode == 1
    server.cli("policies", "delete", "doors")
    assert server.cli("policies") == "There are no policies."


def test_settings(server: Server) -> None:
    shown = server.cli("settings", "authz.audit_allow_decisions=true", "jit.auto_approve=heuristic")
    assert "authz.audit_allow_decisions: true" in shown and 'jit.auto_approve: "heuristic"' in shown
    for bad in ["authz.audit=true", "authz=[]", "jit.auto_approve=always"]:
        assert server.run("settings", bad).returncode == 2
    assert data(server, "settings")["authz"] == {"audit_allow_decisions": True}
