"""Agents: who they are, their registration, and how admins manage them."""

import re
import socket
from typing import Any

import pytest
from lumoauth import LumoAuthApiError, LumoAuthPermissionDeniedError
from lumoauth_api_client import (
    AdminAgentsApi,
    AdminAgentsCreateRequest,
    AdminAgentsSetScopesRequest,
    AgentsApi,
    ApiException,
    PutAdminAgentsUpdateRequest,
    RegisterAgentResponse,
)
from server import Server

POLICY = """
agents: [{id: support, name: Support, capabilities: ['Tool:Search-Web', invoices.read]}]
users: [{id: maria, roles: [lead]}, {id: omar, roles: [reader]}]
roles:
  lead: ['admin:agents:write', 'invoices.*', 'reports.**']
  reader: [invoices.read]
tuples: ['permission:wiki.read#grantee@user:maria']
"""


def create(server: Server, *capabilities: str) -> dict[str, Any]:
    return server.administer("POST", "admin/agents", {"name": "Made", "capabilities": capabilities})["data"]


def test_me(server: Server) -> None:
    key = server.token("agent:support")
    me = server.sdk(key).agents.me()
    assert me == server.sdk(key).agents.get_current()
    assert me == {
        "identity": {
            "id": "support",
            "type": "agent",
            "tenant": "acme",
            "agent_id": "support",
            "status": "active",
        },
        "capabilities": ["tool.search.web", "invoices.read"],
        "workspace": {"slug": "acme", "api_base": "/orgs/acme/api/v1"},
    }
    assert AgentsApi(server.generated(key)).get_current_agent(server.org).identity.id == "support"


def test_a_user_sees_their_permissions_only_with_the_scope(server: Server) -> None:
    assert server.sdk(server.token("user:omar", "authz:read")).agents.me()["capabilities"] == [
        "invoices.read"
    ]
    me = server.sdk(server.token("user:omar", "abac:read")).agents.me()
    assert (me["identity"], me["capabilities"]) == ({"id": "omar", "type": "user", "tenant": "acme"}, [])


def test_a_created_agent_signs_in_and_describes_itself(server: Server) -> None:
    made = create(server, "tool:search_web")
    agent = server.agent(made["clientId"], made["clientSecret"])
    assert agent.get_identity()["identity"]["id"] == made["id"]
    registered = agent.register("Researcher", "Finds things", ["tool:search_web"])
    assert RegisterAgentResponse.from_dict(registered).agent_id == made["id"]
    record = server.administer("GET", f"admin/agents/{made['id']}")["data"]
    assert (record["name"], record["description"]) == ("Researcher", "Finds things")
    assert "clientSecret" not in record


def test_an_agent_grants_itself_nothing(server: Server) -> None:
    made = create(server, "invoices.read", "wiki.*")
    agents = server.sdk(server.token(f"agent:{made['id']}")).agents
    for client_id, capabilities in [
        (made["id"], ["invoices.write"]),
        (made["id"], ["invoices.*"]),
        (made["id"], ["wiki.**"]),
        ("support", []),
        ("new", []),
    ]:
        with pytest.raises(LumoAuthPermissionDeniedError) as refused:
            agents.register("Greedy", client_id=client_id, capabilities=capabilities)
        assert refused.value.body["error"] == "capability_denied"
    agents.register("Modest", client_id=made["id"], capabilities=["Wiki:Read"])
    assert agents.me()["capabilities"] == ["invoices.read", "wiki.*"]


def test_a_user_grants_only_what_they_hold(server: Server) -> None:
    maria = server.sdk(server.token("user:maria", "admin:agents:write")).agents
    held = ["Invoices:Read", "invoices.*", "reports.*.pdf", "wiki.read"]
    assert maria.register("Clerk", client_id="clerk", capabilities=held)["agent_id"] == "clerk"
    for capability in ["invoices.**", "*.read", "reports", "**", "wiki.*", "payments.send"]:
        with pytest.raises(LumoAuthPermissionDeniedError, match="does not hold"):
            maria.register("Clerk", client_id="clerk", capabilities=[capability])
    assert server.administer("GET", "admin/agents/clerk/scopes")["data"] == ["invoices.read", *held[1:]]


def test_registering_for_another_takes_the_permission_and_the_scope(server: Server) -> None:
    body = {"client_id": "rogue", "name": "Rogue"}
    lacks_permission = server.call("POST", "agents/register", server.token("user:omar"), json=body)
    assert (lacks_permission.status_code, lacks_permission.json()["error"]) == (403, "permission_denied")
    lacks_scope = server.call("POST", "agents/register", server.token("user:maria", "authz:read"), json=body)
    assert lacks_scope.json()["error"] == "forbidden"
    assert lacks_scope.json()["details"] == {
        "required_scopes": ["admin:agents:write"],
        "granted_scopes": ["authz:read"],
    }


def test_the_generated_client_manages_agents(server: Server) -> None:
    admin, org = AdminAgentsApi(server.generated(api_key={"ApiKeyAuth": server.admin})), server.org
    new = AdminAgentsCreateRequest(
        name="Billing", capabilities=["Read:Invoices", "read-invoices", "delegate:on_behalf"]
    )
    made = admin.admin_agents_create(org, new).data
    agent = made["id"]
    assert re.fullmatch("agt_[0-9a-f]{16}", agent) and made["agentId"] == made["clientId"] == agent
    assert made["capabilities"] == ["read.invoices", "delegate.on_behalf"]
    assert (made["canActOnBehalfOfUsers"], made["orgId"], made["tenantId"]) == (True, "acme", 1)
    assert agent in [one["id"] for one in admin.admin_agents_list(org).data]

    admin.put_admin_agents_update(org, agent, PutAdminAgentsUpdateRequest(description="Bills"))
    patched = admin.patch_admin_agents_update(
        org, agent, PutAdminAgentsUpdateRequest(capabilities=["A:B"])
    ).data
    assert (patched["name"], patched["description"], patched["capabilities"]) == ("Billing", "Bills", ["a.b"])
    assert admin.admin_agents_set_scopes(org, agent, AdminAgentsSetScopesRequest(scopes=["C-D"])).data == [
        "c.d"
    ]
    assert admin.admin_agents_get_scopes(org, agent).data == ["c.d"]

    assert admin.admin_agents_deactivate(org, agent).data["status"] == "suspended"
    assert admin.admin_agents_activate(org, agent).data["status"] == "active"
    assert admin.admin_agents_agents_disable(org, agent).agent["status"] == "suspended"
    assert admin.admin_agents_agents_enable(org, agent).agent["status"] == "active"
    assert admin.admin_agents_delete(org, agent).message
    with pytest.raises(ApiException) as gone:
        admin.admin_agents_get(org, agent)
    assert gone.value.status == 404


@pytest.mark.parametrize("capability", ["a..b", "a b", "", "a.**.b", "a.b*"])
def test_a_malformed_capability_is_refused(server: Server, capability: str) -> None:
    refused = server.call(
        "POST", "admin/agents", server.admin, json={"name": "Bad", "capabilities": [capability]}
    )
    assert (refused.status_code, refused.json()["error"]) == (400, "invalid_request")


@pytest.mark.parametrize("when", ["agent.name == 'Made'", "subject['na' + 'me'] == 'Made'"])
def test_an_agent_cannot_rename_itself_out_of_a_rule(serve: Any, when: str) -> None:
    server = serve(f'policies: [{{name: barred, effect: deny, action: pay, when: "{when}"}}]')
    agent = create(server)["id"]
    key = server.token(f"agent:{agent}")
    for name, status in [("Made", 200), ("Other", 403)]:
        answer = server.call("POST", "agents/register", key, json={"client_id": agent, "name": name})
        assert answer.status_code == status, answer.text
    assert server.administer("PATCH", f"admin/agents/{agent}", {"name": "Other"})["data"]["name"] == "Other"


def test_lists_are_paged(server: Server) -> None:
    create(server)
    page = server.administer("GET", "admin/agents?limit=1&page=1")
    assert [agent["id"] for agent in page["data"]] == ["support"]
    assert page["meta"] == page["pagination"]
    assert (page["meta"]["hasNextPage"], page["meta"]["totalPages"]) == (True, page["meta"]["total"])


def test_an_agent_of_the_file_can_be_suspended_and_not_changed(server: Server) -> None:
    agents = server.sdk(server.token("agent:support")).agents
    with pytest.raises(LumoAuthApiError, match=r"\.yaml") as refused:
        agents.register("Renamed", client_id="support")
    assert refused.value.status_code == 409
    assert agents.register("Support", client_id="support")["success"] is True

    server.administer("POST", "admin/agents/support/deactivate")
    server.apply(POLICY.replace("omar", "sam"))
    with pytest.raises(LumoAuthPermissionDeniedError):
        agents.ask("invoices.read")
    server.administer("POST", "admin/agents/support/activate")
    assert agents.is_allowed("invoices.read")


def test_a_suspension_ends_access_tokens_for_good(server: Server) -> None:
    made = create(server, "a.b")
    token = server.sdk().auth.client_credentials(made["id"], made["clientSecret"])["access_token"]
    for verb in ["deactivate", "activate"]:
        server.administer("POST", f"admin/agents/{made['id']}/{verb}")
        assert server.call("GET", "agents/me", token).status_code == 401


def test_a_kill_shows_in_the_record_and_outlasts_an_activation(server: Server) -> None:
    agent = create(server)["id"]
    server.cli("agents", "kill", agent)
    assert server.administer("POST", f"admin/agents/{agent}/activate")["data"]["killed"] is True


def test_a_jwks_uri_is_stored_and_never_fetched(server: Server) -> None:
    made = create(server)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        uri = f"http://127.0.0.1:{listener.getsockname()[1]}/jwks.json"
        agent = server.agent(made["id"], made["clientSecret"])
        agent.register("Keyed", jwks_uri=uri)
        assert agent.authenticate() and agent.get_agent_info()["name"] == "Keyed"
        assert server.administer("GET", f"admin/agents/{made['id']}")["data"]["jwksUri"] == uri
        listener.settimeout(0.2)
        with pytest.raises(TimeoutError):
            listener.accept()
