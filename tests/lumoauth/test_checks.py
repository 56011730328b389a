"""Permission checks, relationships and AuthZEN evaluations."""

from typing import Any

import pytest
from lumoauth import LumoAuthApiError, LumoAuthNotFoundError, LumoAuthPermissionDeniedError
from lumoauth_api_client import (
    AuthorizationApi,
    AuthZenDecision,
    CheckAnyPermissionResponse,
    CheckPermissionResponse,
    CheckPermissionsBulkResponse,
    CheckRelationResponse,
    CheckRelationScopedResponse,
    EvaluateBatchResponse,
    ExpandRelationRequest,
)
from server import Server

POLICY = """
model: |
  model
    schema 1.1
  type user
  type agent
  type group
    relations
      define member: [user, agent]
      define admin: [user]
  type document
    relations
      define owner: [user]
      define banned: [user]
      define editor: [user, group#member] or owner
      define viewer: editor but not banned
agents:
  - {id: bot, capabilities: ['invoices:read']}
  - {id: gate, capabilities: ['authz:check', 'policies.view']}
  - {id: wild, capabilities: ['**']}
users: [{id: maria, email: maria@example.com, roles: [editor]}]
roles: {editor: [document.edit, 'wiki.*']}
tuples:
  - document:1#owner@user:maria
  - document:1#editor@group:ops#member
  - group:ops#member@agent:bot
  - group:ops#admin@user:maria
  - permission:status.read#grantee@user:maria
policies: [{name: no-purges, effect: deny, action: purge}]
"""


def test_checks_about_oneself(server: Server) -> None:
    checks = server.sdk(server.token("user:maria")).permissions
    assert checks.check("document.edit") and not checks.check("wiki.purge")
    assert checks.check_detailed("Wiki:Read", {"id": "1"}) == {
        "allowed": True,
        "permission": "Wiki:Read",
        "subject_type": "user",
        "subject_id": "maria",
        "user_id": "maria",
        "context": {"id": "1"},
    }
    mixed = ["Status:Read", "document.delete"]
    assert checks.check_bulk(mixed)["results"] == {"Status:Read": True, "document.delete": False}
    assert checks.check_any(mixed) and not checks.check_any(mixed[1:])
    assert checks.check_all(mixed[:1]) and not checks.check_all(mixed)
    assert (
        checks.check_any_detailed(mixed)["permissions"]
        == checks.check_all_detailed(mixed)["permissions"]
        == mixed
    )
    assert server.audit("authz.check_denied")[0]["context"]["action"] == "document.delete"
    assert server.audit("authz.check_allowed") == []


def test_checks_about_others_take_the_privilege(server: Server) -> None:
    uuid = server.administer("GET", "/api/v1/users/maria")["uuid"]
    for sdk in [server.sdk(api_key=server.admin), server.sdk(server.token("agent:gate"))]:
        for name in ["maria", "maria@example.com", uuid]:
            assert sdk.permissions.check("document.edit", user_id=name)
        assert sdk.permissions.check_all(["invoices.read", "document.viewer"], {"id": "1"}, agent_id="bot")
        assert not sdk.permissions.check_any(["document.edit"], agent_id="bot")
        with pytest.raises(LumoAuthNotFoundError) as unknown:
            sdk.permissions.check("document.edit", user_id="bot")
        assert unknown.value.body["code"] == "SUBJECT_NOT_FOUND"
    for token in [
        server.token("agent:bot"),
        server.token("agent:wild"),
        server.token("user:admin", "authz:read"),
    ]:
        for name in ["maria", "nobody"]:
            with pytest.raises(LumoAuthPermissionDeniedError) as refused:
                server.sdk(token).permissions.check("document.edit", user_id=name)
            assert refused.value.body["code"] == "INSUFFICIENT_PERMISSIONS"


@pytest.mark.parametrize("field", ["user_id", "agent_id"])
def test_a_subject_in_the_wrong_place_is_not_ignored(server: Server, field: str) -> None:
    body = {"permission": "document.edit", field: "bot"}
    refused = server.call(
        "POST", "/api/v1/authz/check", json=body, headers={"X-API-Key": server.token("user:maria")}
    )
    assert refused.status_code == 400 and "subject" in refused.json()["message"]


@pytest.mark.parametrize(
    ("route", "body", "code"),
    [
        ("check", {}, "MISSING_PERMISSION"),
        ("check-bulk", {"permissions": "a.b"}, "INVALID_PERMISSIONS"),
        ("check-bulk", {"permissions": ["a.b"] * 101}, "INVALID_PERMISSIONS"),
        ("check-all", {"permissions": []}, "INVALID_PERMISSIONS"),
        ("check-any", {"permissions": ["wiki.*"]}, "INVALID_PERMISSIONS"),
        ("zanzibar/check", {"object": "document:1", "relation": "owner"}, "MISSING_FIELDS"),
        (
            "zanzibar/check",
            {"object": "document:1", "relation": "x", "subject": "user:a"},
            "ZANZIBAR_CHECK_FAILED",
        ),
        ("zanzibar/expand", {"object": "document:1"}, "MISSING_FIELDS"),
    ],
)
def test_bad_checks(server: Server, route: str, body: Any, code: str) -> None:
    refused = server.call("POST", f"/api/v1/authz/{route}", server.admin, json=body).json()
    assert (refused["status"], refused["code"], refused["error"]) == (400, code, code.lower())


def test_listing_permissions(server: Server) -> None:
    token = server.token("user:maria", "authz:read")
    assert server.sdk(token).permissions.list_slugs() == {"document.edit", "wiki.*", "status.read"}
    assert server.sdk(token).permissions.list()["permissions"][0] == {
        "slug": "document.edit",
        "source": "role:editor",
    }
    assert AuthorizationApi(server.generated(token)).list_permissions().count == 3
    assert server.sdk(server.token("agent:bot")).permissions.list_slugs() == {"invoices.read"}
    for sdk in [server.sdk(api_key=server.admin), server.sdk(server.token("user:maria", "abac:read"))]:
        with pytest.raises(LumoAuthPermissionDeniedError) as refused:
            sdk.permissions.list()
        assert refused.value.required_scopes == ["authz:read"]


def test_relationships(server: Server) -> None:
    zanzibar = server.sdk(api_key=server.admin).zanzibar
    assert zanzibar.is_owner("document:1", "user:maria") and not zanzibar.is_owner("document:1", "agent:bot")
    assert zanzibar.is_viewer("document:1", "agent:bot") and zanzibar.is_editor(
        "document:1", "group:ops#member"
    )
    assert zanzibar.is_member("group:ops", "agent:bot") and zanzibar.is_admin("group:ops", "user:maria")
    asked = {"object": "document:2", "relation": "viewer", "subject": "user:maria"}
    assert zanzibar.check_detailed(**asked) == {"allowed": False, **asked}
    tree = zanzibar.expand("document:1", "editor")
    assert tree["type"] == "union"
    assert [leaf["subjects"] for leaf in tree["children"]] == [["group:ops#member"], ["document:1#owner"]]


def test_relationships_of_others_take_the_privilege(server: Server) -> None:
    zanzibar = server.sdk(server.token("agent:bot")).zanzibar
    assert zanzibar.check("document:1", "viewer", "agent:bot")
    for ask in [
        lambda: zanzibar.is_owner("document:1", "user:maria"),
        lambda: zanzibar.expand("document:1", "owner"),
    ]:
        with pytest.raises(LumoAuthApiError) as refused:
            ask()
        assert refused.value.body["code"] == "INSUFFICIENT_PERMISSIONS"


def test_the_generated_client_reads_even_an_exclusion(server: Server) -> None:
    api, viewers = (
        AuthorizationApi(server.generated(server.admin)),
        ExpandRelationRequest(object="document:1", relation="viewer"),
    )
    for tree in [api.expand_relation(viewers).tree, api.expand_relation_scoped(server.org, viewers).tree]:
        assert (tree.type, [child["type"] for child in tree.children]) == ("union", ["exclusion"])


def test_the_generated_models_read_every_answer(server: Server) -> None:
    def post(path: str, **body: Any) -> Any:
        return server.administer("POST", path if "/" in path else f"/api/v1/authz/{path}", body)

    maria, names = {"type": "user", "id": "maria"}, ["wiki.read"]
    assert (
        CheckPermissionResponse.from_dict(post("check", permission=names[0], subject=maria)).user_id
        == "maria"
    )
    assert CheckPermissionsBulkResponse.from_dict(
        post("check-bulk", permissions=names, subject=maria)
    ).results
    for route in ["check-any", "check-all"]:
        assert CheckAnyPermissionResponse.from_dict(post(route, permissions=names, subject=maria)).allowed
    owner = {"object": "document:1", "relation": "owner"}
    assert CheckRelationResponse.from_dict(
        post("/api/v1/authz/zanzibar/check", subject="user:maria", **owner)
    ).allowed
    scoped = CheckRelationScopedResponse.from_dict(post("zanzibar/check", user="user:maria", **owner))
    assert (scoped.allowed, scoped.user) == (True, "user:maria")
    purge = {"subject": maria, "action": {"name": "purge"}, "resource": {"type": "wiki", "id": "1"}}
    assert AuthZenDecision.from_dict(post("/api/v1/authz/v1/evaluation", **purge)).decision is False
    batch = EvaluateBatchResponse.from_dict(post("/api/v1/authz/v1/evaluations", evaluations=[purge]))
    assert batch.evaluations[0].context.id


def test_an_evaluation_names_policies_only_to_those_who_may_view_them(server: Server) -> None:
    purge = {
        "subject": {"type": "agent", "id": "bot"},
        "action": {"name": "purge"},
        "resource": {"type": "a", "id": "1"},
    }
    for agent, is_named in [("gate", True), ("bot", False), ("wild", False)]:
        answer = server.call(
            "POST", "/api/v1/authz/v1/evaluation", server.token(f"agent:{agent}"), json=purge
        )
        assert ("no-purges" in answer.text) is is_named
