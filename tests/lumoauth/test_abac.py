"""Attribute checks, attributes and policies."""

from collections.abc import Callable
from typing import Any

import pytest
from lumoauth import LumoAuthApiError, LumoAuthAuthenticationError, LumoAuthPermissionDeniedError
from lumoauth_api_client import (
    AbacPoliciesCreateResponse,
    AdminAbacApi,
    AuthorizationApi,
    CheckAbacBulkResponse,
    CheckAbacResponse,
    SetResourceAttributeResponse,
    SetUserAttributeResponse,
)
from server import Server

POLICY = """
agents: [{id: bot, capabilities: ['report.*']}]
users:
  - {id: maria, email: maria@example.com, roles: [reader], attributes: {department: finance}}
  - {id: omar, roles: [steward]}
roles: {reader: ['report.*'], steward: [abac.manage]}
resources: [{type: report, id: q1, attributes: {state: final}}]
policies:
  - name: finance-reads
    effect: allow
    resource_type: report
    action: [read, list]
    conditions: {subject: user.department, operator: equals, value: finance}
  - name: office
    effect: allow
    resource_type: printer
    conditions: {subject: environment.site, operator: equals, value: hq}
  - {name: watched, effect: require_approval, resource_type: printer, action: wipe}
"""


def policy(name: str, effect: str, resource_type: str, **rest: Any) -> dict[str, Any]:
    return {"name": name, "effect": effect, "resourceType": resource_type, "action": "*", **rest}


def test_policies_alone_decide(server: Server) -> None:
    abac = server.sdk(server.token("user:maria", "abac:read")).abac
    answer = abac.check("Report", "read", "q1")
    assert CheckAbacResponse.from_dict(answer).allowed is True
    assert (answer["resourceType"], answer["resourceId"], answer["user_id"]) == ("Report", "q1", "maria")
    assert [(sorted(one), one["name"]) for one in answer["matchedPolicies"]] == [
        (["id", "name"], "finance-reads")
    ]
    assert not abac.is_allowed("report", "write", "q1"), "a role is no grant here"
    assert server.audit("abac.check_denied")[0]["targetId"] == "q1"
    assert not server.sdk(server.token("agent:bot")).abac.is_allowed("report", "read", "q1")


def test_context_arrives_as_the_environment(server: Server) -> None:
    abac = server.sdk(server.token("agent:bot")).abac
    assert abac.is_allowed("printer", "use", context={"site": "hq"})
    assert not abac.is_allowed("printer", "use", context={"site": "home"})
    assert not abac.is_allowed("printer", "wipe", context={"site": "hq"})
    whole = server.sdk(server.admin).abac.check("printer", "use", context={"site": "hq"})["matchedPolicies"]
    assert whole[0]["conditions"]["value"] == "hq"


def test_bulk_checks(server: Server) -> None:
    checks = [
        {"resource_type": "report", "action": "read", "resource_id": "q1"},
        {"resource_type": "report"},
        {"resource_type": "printer", "action": "*"},
        {"resource_type": "printer", "action": "use", "context": {"site": "hq"}},
        {"resource_type": "report", "action": "write"},
    ]
    results = CheckAbacBulkResponse.from_dict(
        server.sdk(server.token("user:maria")).abac.check_bulk(checks)
    ).results
    assert [(one.index, one.allowed, bool(one.error)) for one in results] == [
        (0, True, False),
        (1, False, True),
        (2, False, True),
        (3, True, False),
        (4, False, False),
    ]


def test_who_may_check(server: Server) -> None:
    with pytest.raises(LumoAuthAuthenticationError):
        server.sdk(api_key=server.admin).abac.check("report", "read")
    with pytest.raises(LumoAuthPermissionDeniedError) as refused:
        server.sdk(server.token("user:maria", "authz:read")).abac.check("report", "read")
    assert refused.value.required_scopes == ["abac:read"]


def test_attributes_are_read_back_and_decide(server: Server) -> None:
    omar, maria = server.sdk(server.token("user:omar")).abac, server.token("user:maria")
    assert (
        SetUserAttributeResponse.from_dict(
            omar.set_user_attribute("maria@example.com", "level", 3)
        ).data.value
        == 3
    )
    mine = server.sdk(maria).abac.get_my_attributes()["attributes"]
    assert (mine["level"], mine["department"], mine["roles"]) == (3, "finance", ["reader"])
    assert SetResourceAttributeResponse.from_dict(
        omar.set_resource_attribute("tool", "srv/x", "tags", ["a"])
    ).data.value
    assert omar.get_resource_attributes("tool", "srv/x")["attributes"] == {
        "id": "srv/x",
        "type": "tool",
        "tags": ["a"],
    }
    found = omar.get_attribute_definitions("user")
    assert [(one["slug"], one["dataType"]) for one in found] == [
        ("department", "string"),
        ("level", "number"),
    ]

    api = AuthorizationApi(server.generated(maria))
    assert api.get_my_attributes(server.org).attributes.email == "maria@example.com"
    assert api.get_resource_attributes(server.org, "report", "q1").attributes.id == "q1"
    assert [one.slug for one in api.list_attribute_definitions(server.org, "resource").data] == [
        "state",
        "tags",
    ]

    assert not omar.is_allowed("report", "read")
    omar.set_user_attribute("omar", "department", "finance")
    assert omar.is_allowed("report", "read")
    server.administer("DELETE", "abac/users/omar/attributes/department")
    assert not omar.is_allowed("report", "read")


def test_attributes_that_cannot_be_set(server: Server) -> None:
    omar = server.sdk(server.token("user:omar")).abac
    attempts: list[tuple[Callable[[], Any], int]] = [
        (lambda: omar.set_user_attribute("omar", "roles", ["reader"]), 400),
        (lambda: omar.set_user_attribute("omar", "groups", ["finance"]), 400),
        (lambda: omar.set_user_attribute("omar", "a.b", 1), 400),
        (lambda: omar.set_user_attribute("omar", "level", None), 400),
        (lambda: omar.set_user_attribute("nobody", "level", 1), 404),
        (lambda: omar.set_user_attribute("maria", "department", "sales"), 409),
        (lambda: omar.set_resource_attribute("report", "q1", "id", "q2"), 400),
        (lambda: omar.set_resource_attribute("User", "omar", "level", 1), 400),
        (lambda: omar.set_resource_attribute("agent", "bot", "level", 1), 400),
        (lambda: server.sdk(server.token("user:maria")).abac.set_user_attribute("maria", "level", 9), 403),
        (
            lambda: server.sdk(server.token("user:omar", "abac:read")).abac.set_user_attribute(
                "omar", "a", 1
            ),
            403,
        ),
        (
            lambda: server.sdk(server.token("agent:bot")).abac.set_resource_attribute("report", "q2", "a", 1),
            403,
        ),
    ]
    for attempt, status in attempts:
        with pytest.raises(LumoAuthApiError) as refused:
            attempt()
        assert refused.value.status_code == status, refused.value


def test_the_generated_client_manages_policies(server: Server) -> None:
    api, org = AdminAbacApi(server.generated(api_key={"ApiKeyAuth": server.admin})), server.org
    abac = server.sdk(server.token("agent:bot")).abac
    created = server.call("POST", "abac/policies", server.admin, json=policy("Open Doors", "allow", "door"))
    made = AbacPoliciesCreateResponse.from_dict(created.json()).data
    assert (created.status_code, made.slug, made.conditions, made.priority) == (201, "open-doors", {}, 0)
    assert abac.is_allowed("door", "open")

    assert api.abac_policies_toggle(org, str(made.id)).data.is_active is False
    assert not abac.is_allowed("door", "open")
    server.administer(
        "PATCH", f"abac/policies/{made.id}", {"name": "Doors", "isActive": True, "action": "open"}
    )
    assert abac.is_allowed("door", "open") and not abac.is_allowed("door", "lock")
    assert api.abac_policies_get(org, str(made.id)).data.name == "Doors"

    listed = {one.name: one for one in api.abac_policies_list(org).data}
    assert (listed["finance-reads"].is_system, listed["finance-reads"].action) == (True, "read,list")
    assert listed["watched"].effect == "deny"
    assert server.call("POST", f"abac/policies/{listed['office'].id}/toggle", server.admin).status_code == 409
    assert (
        server.call("POST", "abac/policies", server.admin, json=policy("Doors", "deny", "x")).status_code
        == 409
    )
    assert api.abac_policies_delete(org, str(made.id)).message
    assert server.call("GET", f"abac/policies/{made.id}", server.admin).status_code == 404


def test_a_policy_that_was_read_can_be_sent_back(server: Server) -> None:
    new = policy("sent-back", "require_approval", "a,b", when="resource.id != 'x'", quorum=2, slug="sb")
    made = server.administer("POST", "abac/policies", new)["data"]
    assert (made["effect"], made["requiresApproval"], made["slug"]) == ("deny", True, "sb")
    assert server.administer("PUT", f"abac/policies/{made['id']}", made)["data"] == made


@pytest.mark.parametrize(
    "extra",
    [
        {"condition": {"subject": "user.id", "operator": "equals", "value": "maria"}},
        {"conditions": {"all": [{"attribute": "user.id", "operator": "equals", "value": "maria"}]}},
        {"conditions": {"operator": "AND", "conditions": []}},
        {"conditions": {"subject": "user.id", "operator": "like", "value": "m"}},
        {"conditions": {"subject": "user.id", "operator": "matches", "value": "("}},
        {"conditions": []},
        {"when": "agent.id == user.id"},
        {"priority": 1001},
        {"resourceType": None},
        {"resource_type": "other"},
        {"requiresApproval": True},
    ],
)
def test_a_doubtful_policy_is_refused(server: Server, extra: dict[str, Any]) -> None:
    refused = server.call("POST", "abac/policies", server.admin, json=policy("bad", "allow", "x") | extra)
    assert refused.status_code == 400, refused.text


def test_priority_never_lifts_a_deny(server: Server) -> None:
    server.administer("POST", "abac/policies", policy("override", "allow", "safe", priority=1000))
    server.administer("POST", "abac/policies", policy("locked", "deny", "safe", priority=0))
    answer = server.sdk(server.admin).abac.check("safe", "open")
    assert (answer["allowed"], [one["name"] for one in answer["matchedPolicies"]]) == (False, ["locked"])
