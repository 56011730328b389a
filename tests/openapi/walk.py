"""Validates the description, and gets every answer that it describes from a real server.

The calls are written to the file in the first argument, for the fuzzer to start from.
"""

import json
import sys
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

from described import ADMIN, Api
from openapi_spec_validator import OpenAPIV31SpecValidator

api = Api()
BOT, MARIA, OMAR = (
    api(ADMIN, "POST /api/v1/tokens", {"subject": subject})["token"]
    for subject in ("agent:bot", "user:maria", "user:omar")
)
CUSTOMER = {"type": "customer", "id": "c1"}
LATER = int(time.time() + 3600) * 1000


def usd(amount: int) -> dict[str, Any]:
    return {"amountMinor": amount, "currency": "USD"}


def refund(amount: int, **more: Any) -> dict[str, Any]:
    request = {"action": "refund", "resource": CUSTOMER, "effects": ["transfer"], "input": {"amount": amount}}
    return request | {"spend": usd(amount)} | more


def request(body: dict[str, Any]) -> str:
    return api(BOT, "POST /api/v1/actions", body)["action"]["actionId"]


def actions() -> None:
    api(BOT, "POST /api/v1/actions/simulate", refund(9000))
    action = request(refund(9000, idempotencyKey="one", context={"ticket": 1}, expiresAt=LATER))
    api(MARIA, "GET /api/v1/approvals", limit=5)
    api(MARIA, "POST /api/v1/actions/{id}/approve", {"approvedUntil": LATER}, id=action)
    lease = api(BOT, "POST /api/v1/actions/{id}/lease", id=action)["leaseId"]
    api(BOT, "POST /api/v1/leases/{id}/consume", {"executor": "walk", "input": {"amount": 9000}}, id=lease)
    receipt = {"status": "succeeded", "result": {"paid": True}, "costs": [usd(9000)]}
    api(BOT, "POST /api/v1/leases/{id}/receipt", receipt, id=lease)
    assert "receipt" in api(BOT, "POST /api/v1/actions/{id}/lease", id=action, refused=True)
    api(BOT, "GET /api/v1/actions/{id}", id=action, wait=0.5)

    closing = request({"action": "close", "resource": CUSTOMER, "effects": ["write"]})
    api(MARIA, "POST /api/v1/actions/{id}/approve", id=closing)
    api(OMAR, "POST /api/v1/actions/{id}/reject", {"reason": "Not yet"}, id=closing)
    request(refund(1, resource={"type": "customer", "id": "blocked"}))
    lease = api(BOT, "POST /api/v1/actions/start", refund(10, executor="walk"))["lease"]["leaseId"]
    api(BOT, "POST /api/v1/leases/{id}/receipt", {"status": "failed", "resultDigest": None}, id=lease)
    lease = api(BOT, "POST /api/v1/actions/call", refund(20, executor="walk"))["lease"]["leaseId"]
    api(BOT, "POST /api/v1/leases/{id}/resume", id=lease)
    api(BOT, "POST /api/v1/leases/{id}/abandon", id=lease)
    api(ADMIN, "GET /api/v1/actions", agent="bot", limit=3)


def authzen() -> None:
    asked = {"subject": {"type": "agent", "id": "bot"}, "action": {"name": "refund"}, "resource": CUSTOMER}
    small, large = (asked | {"context": {"input": {"amount": amount}}} for amount in (1, 7000))
    for prefix in ("/access/v1", "/api/v1/authz/v1"):
        for question in (small, large, small | {"resource": {"type": "customer", "id": "blocked"}}):
            api(BOT, f"POST {prefix}/evaluation", question)
        items = [{}, large, {"subject": {"type": "robot", "id": "r"}}]
        options = {"evaluations_semantic": "execute_all"}
        api(BOT, f"POST {prefix}/evaluations", small | {"evaluations": items, "options": options})
        api(BOT, f"POST {prefix}/evaluations", small)
        for sought in ("subject", "resource", "action"):
            assert api(ADMIN, f"POST {prefix}/search/{sought}", small | {"page": {"limit": 1}})["page"]
    api("", "GET /.well-known/authzen-configuration")
    api("", "GET /.well-known/authzen-configuration/{path}", path="sayso")

    def submission() -> dict[str, Any]:
        return large | {"denial": api(BOT, "POST /access/v1/evaluation", large)["context"]["access_request"]}

    task = api(BOT, "POST /access/v1/requests", submission())["task"]["id"]
    api(BOT, "POST /access/v1/requests/{id}/cancel", id=task)
    body, key = submission(), {"Idempotency-Key": "second"}
    task = api(BOT, "POST /access/v1/requests", body, **key)["task"]["id"]
    api(MARIA, "POST /api/v1/actions/{id}/approve", id=task)
    api(BOT, "POST /access/v1/requests", body, **key)
    approval = api(BOT, "GET /access/v1/requests/{id}", id=task)["result"]["approval"]
    context = large["context"] | {"approval": approval}
    assert api(BOT, "POST /access/v1/evaluation", large | {"context": context})["decision"]


def delegation() -> None:
    bounds = {
        "scopes": ["refund"],
        "effects": ["transfer"],
        "resourceTypes": ["customer"],
        "expiresAt": LATER,
    }
    new = bounds | {"subjectAgentId": "bot", "resourceIds": ["c1"], "spendLimit": usd(500)}
    grant = api(MARIA, "POST /api/v1/delegations", new)["delegationId"]
    request(refund(5, delegationId=grant))
    claims = {"delegationId": grant, "audience": "billing", "subjectAgentId": "worker", "action": "refund"}
    claims |= {"inputDigest": "0" * 64, "scopes": ["refund"], "expiresAt": LATER, "spendLimit": usd(5)}
    envelope = api(BOT, "POST /api/v1/handoffs", claims)
    api(ADMIN, "POST /api/v1/handoffs/verify", {"envelope": envelope, "audience": "billing"})
    api(BOT, "GET /api/v1/handoffs/keys")
    api(ADMIN, "GET /api/v1/agents/{id}/inventory", id="bot")
    api(
        MARIA,
        "DELETE /api/v1/delegations/{id}",
        id=api(MARIA, "POST /api/v1/delegations", new)["delegationId"],
    )
    api(ADMIN, "GET /api/v1/delegations", agent="bot")


def kill_switches() -> None:
    api(ADMIN, "POST /api/v1/agents/{id}/kill", {"reason": "A drill"}, id="worker")
    api(ADMIN, "POST /api/v1/agents/kill")
    api(ADMIN, "GET /api/v1/agents")
    api(ADMIN, "POST /api/v1/agents/restore")
    api(ADMIN, "POST /api/v1/agents/{id}/restore", id="worker")


def relationships() -> None:
    api(ADMIN, "POST /api/v1/tuples", {"write": ["invoice:i2#read@agent:bot"], "delete": ["a:b#c@user:d"]})
    api(
        ADMIN, "POST /api/v1/explain", {"subject": "agent:bot", "action": "refund", "resource": "customer:c1"}
    )
    held = {"relation": "member", "object": "group:finance"}
    api(ADMIN, "POST /api/v1/relations/check", held | {"subject": "user:maria", "explain": True})
    objects = {"subject": "agent:bot", "relation": "read", "objectType": "invoice", "limit": 1}
    api(ADMIN, "POST /api/v1/relations/objects", objects)
    api(ADMIN, "POST /api/v1/relations/subjects", held | {"subjectType": "user"})
    api(ADMIN, "POST /api/v1/relations/expand", held)
    for prefix in ("/api/v1/authz", "~"):
        api(ADMIN, f"POST {prefix}/zanzibar/check", held | {"subject": "user:maria"})
        api(ADMIN, f"POST {prefix}/zanzibar/expand", held)


def administration() -> None:
    policy = api(ADMIN, "GET /api/v1/policy")
    api(ADMIN, "PUT /api/v1/policy", {"policy": policy | {"policies": []}, "dryRun": True})
    api(ADMIN, "PUT /api/v1/policy", {"policy": policy})
    new = {"subject": "user:omar", "scopes": ["actions.read"], "expiresAt": LATER}
    api(ADMIN, "DELETE /api/v1/tokens/{id}", id=api(ADMIN, "POST /api/v1/tokens", new)["id"])
    api(ADMIN, "POST /api/v1/console/links", {"user": "maria"})
    api(ADMIN, "POST /api/v1/orgs", {"slug": "beta"})
    api(ADMIN, "PUT /api/v1/roles/{id}", {"permissions": ["invoice.read"]}, id="clerk")
    api(ADMIN, "POST /api/v1/users/{id}", {"email": "li@example.com", "roles": ["clerk"]}, id="li")
    api(ADMIN, "PATCH /api/v1/users/{id}", {"name": "Li", "status": "suspended"}, id="li")
    api(ADMIN, "GET /api/v1/users/{id}", id="li")
    api(ADMIN, "PATCH /api/v1/settings", {"authz": {"audit_allow_decisions": True}})
    for name in ("tokens", "orgs", "users", "roles", "settings", "whoami"):
        api(ADMIN, f"GET /api/v1/{name}")
    api(ADMIN, "DELETE /api/v1/users/{id}", id="li")
    api(ADMIN, "DELETE /api/v1/roles/{id}", id="clerk")
    for path in ("/healthz", "/readyz", "/metrics", "/openapi.json"):
        api("", f"GET {path}")


def tools() -> None:
    def show(description: str) -> dict[str, Any]:
        tool = {"name": "refund", "description": description, "inputSchema": {"type": "object"}}
        api(BOT, "POST /api/v1/mcp/servers/{name}/tools", {"tools": [tool]}, name="payments")
        [pin] = api(ADMIN, "GET /api/v1/mcp/tools", server="payments")["data"]
        return {"tools": [{"id": "payments/refund", "digest": pin.get("offered", {}).get("digest")}]}

    show("Pays back")
    api(ADMIN, "POST /api/v1/mcp/tools/dismiss", show("Pays more"))
    api(ADMIN, "POST /api/v1/mcp/tools/accept", show("Pays a customer back"))
    offer = {"action": "invoke", "type": "mcp_tool", "id": "payments/refund"}
    api(BOT, "POST /api/v1/mcp/reach", {"offers": [offer]})
    api(BOT, "GET /api/v1/mcp/servers/{name}/settings", name="payments")
    api(ADMIN, "GET /api/v1/mcp/servers")
    api(ADMIN, "POST /api/v1/mcp/check")
    api(ADMIN, "DELETE /api/v1/mcp/servers/{name}/tools", name="payments")


def agents_and_oauth() -> None:
    new = {"id": "spare", "name": "Spare", "capabilities": ["invoices.read", "agent.register"]}
    for agent in ("gone", "spare"):
        api(
            ADMIN,
            "POST ~/admin/agents",
            new | {"id": agent, "budgetPolicy": {"max_api_calls_per_hour": 9000}},
        )
    api(ADMIN, "DELETE ~/admin/agents/{id}", id="gone")
    api(ADMIN, "GET ~/admin/agents", page=1, limit=10)
    api(ADMIN, "PUT ~/admin/agents/{id}", {"description": "For tests"}, id="spare")
    api(ADMIN, "PATCH ~/admin/agents/{id}", {"attributes": {"team": "qa"}}, id="spare")
    api(ADMIN, "PUT ~/admin/agents/{id}/scopes", {"scopes": new["capabilities"]}, id="spare")
    for leaf in ("", "/scopes"):
        api(ADMIN, "GET ~/admin/agents/{id}" + leaf, id="spare")
    for leaf in ("deactivate", "activate", "disable", "enable", "rotate-key", "revoke-key"):
        api(ADMIN, "POST ~/admin/agents/{id}/" + leaf, id="spare")
    api(ADMIN, "POST ~/admin/agents/{id}/token", {"expiresIn": 60}, id="spare")

    secret = api(ADMIN, "POST ~/admin/agents/{id}/rotate-credentials", id="spare")["data"]["clientSecret"]
    client = {"client_id": "spare", "client_secret": secret}
    token = api("", "POST ~/oauth/token", client | {"grant_type": "client_credentials"})["access_token"]
    api(token, "POST ~/agents/register", {"client_id": "spare", "name": "Spare"})
    api(token, "GET ~/oauth/userinfo")
    api(MARIA, "POST ~/oauth/userinfo")
    for leaf in ("introspect", "revoke", "introspect"):
        api("", f"POST ~/oauth/{leaf}", client | {"token": token})
    api("", "GET ~/oauth/authorize", refused=True)
    api("", "GET ~/.well-known/jwks.json")
    api("", "GET ~/.well-known/oauth-authorization-server")
    api("", "GET /.well-known/oauth-authorization-server~")
    api("", "GET /.well-known/oauth-protected-resource/mcp/{name}", name="payments")
    api(ADMIN, "POST /api/v1/keys/rotate", {})
    api(ADMIN, "GET /api/v1/keys")


def checks() -> None:
    api(BOT, "GET ~/agents/me")
    api(BOT, "POST ~/agents/ask", {"action": "invoices.read", "context": {"ticket": 1}})
    api(BOT, "POST ~/agents/me/mcp/authorize", {"server_id": "payments", "tool": "refund"})
    api(MARIA, "POST /api/v1/authz/check", {"permission": "document.read"})
    for leaf in ("bulk", "any", "all"):
        api(MARIA, f"POST /api/v1/authz/check-{leaf}", {"permissions": ["document.read", "document.write"]})
    api(MARIA, "GET /api/v1/authz/permissions")
    question = {"resourceType": "customer", "action": "read", "resourceId": "blocked"}
    api(ADMIN, "POST ~/abac/check", question | {"environment": {"hour": 3}})
    api(MARIA, "POST ~/abac/check-bulk", {"checks": [question, question | {"action": ""}]})


def attributes_and_policies() -> None:
    api(ADMIN, "POST /api/v1/users/{id}", id="noor")
    for owner, path in (
        ("resources/{type}/{id}", {"type": "customer", "id": "c2"}),
        ("users/{id}", {"id": "noor"}),
    ):
        api(ADMIN, f"PUT ~/abac/{owner}/attributes/{{name}}", {"value": 3}, name="level", **path)
        api(ADMIN, f"DELETE ~/abac/{owner}/attributes/{{name}}", name="level", **path)
    api(ADMIN, "GET ~/abac/resources/{type}/{id}/attributes", type="customer", id="c1")
    api(MARIA, "GET ~/abac/my-attributes")
    api(ADMIN, "GET ~/abac/attribute-definitions", type="user")

    new = {"effect": "deny", "resourceType": "vault", "action": "*", "when": "subject.level < 3"}
    gone, kept = (api(ADMIN, "POST ~/abac/policies", new | {"name": name})["data"]["id"] for name in "ab")
    api(ADMIN, "DELETE ~/abac/policies/{id}", id=gone)
    api(ADMIN, "PUT ~/abac/policies/{id}", {"priority": 5, "isActive": False}, id=kept)
    api(ADMIN, "PATCH ~/abac/policies/{id}", {"effect": "deny", "requiresApproval": True}, id=kept)
    api(ADMIN, "POST ~/abac/policies/{id}/toggle", id=kept)
    api(ADMIN, "GET ~/abac/policies/{id}", id=kept)
    api(ADMIN, "GET ~/abac/policies")


def just_in_time() -> None:
    done, task = (api(BOT, "POST ~/jit/task", {"name": name, "type": "support"})["task_id"] for name in "ab")
    api(BOT, "POST ~/jit/task/{id}/complete", id=done)
    details = {"type": "vault", "actions": ["delete"], "identifier": "v1"}
    asked = {"task_id": task, "authorization_details": details, "justification": "To tidy up"}
    first, second = (api(BOT, "POST ~/jit/request", asked | {"requested_ttl": ttl}) for ttl in (60, 90))
    api(ADMIN, "GET ~/jit/pending")
    api(ADMIN, "POST ~/jit/approve/{id}", {"ttl": 30, "notes": "Fine"}, id=first["request_id"])
    api(ADMIN, "POST ~/jit/deny/{id}", {"agent_message": "Once is enough"}, id=second["request_id"])
    api(BOT, "GET ~/jit/request/{id}/status", id=first["request_id"])
    api(BOT, "POST ~/jit/request/{id}/token", id=first["request_id"])
    api(BOT, "POST ~/jit/task/{id}/evaluate", id=task)

    question = {"task_id": task, "on_behalf_of": "maria", "impact": "high", "meta": {"amount": 1}}
    for verdict in ("approve", "deny"):
        token = api(BOT, "POST ~/agents/me/approvals", question | {"reason": verdict})["approval_token"]
        api(MARIA, "GET ~/approvals")
        api(MARIA, "GET /api/v1/approvals")
        api(MARIA, "POST ~/approvals/{token}/" + verdict, token=token)
        api(BOT, "GET ~/agents/me/approvals/{token}/status", token=token)
    for kind in ("jit", "push", "task", "access_request"):
        api(ADMIN, "GET /api/v1/actions", kind=kind)


def audit_log() -> None:
    checkpoint = api(ADMIN, "POST /api/v1/audit/checkpoint")
    api(ADMIN, "POST /api/v1/audit/verify", {"checkpoints": [checkpoint]})
    api(ADMIN, "GET ~/admin/audit-logs", startDate="2020-01-01", limit=100)
    api(ADMIN, "GET ~/admin/audit-logs/actions")
    api(ADMIN, "GET ~/admin/audit-logs/{id}", id=1)
    for name in ("csv", "jsonl"):
        api(ADMIN, "GET ~/admin/audit-logs/export", format=name, after=1)


def credentials() -> None:
    """Each route that the description closes to strangers or to agents refuses them, in the described shape."""
    for call in {call.route: call for call in api.calls}.values():
        operation = api.operations[call.route]
        if operation["security"] and {} not in operation["security"]:
            api("", call.route, call.body, refused=True, **call.path)
        if operation.get("description") == "For admins.":
            api(BOT, call.route, call.body, refused=True, **call.path)


def unreadable_paths() -> None:
    """A path that is not UTF-8 is refused before its handler runs, and still in the described shape."""
    for call in {call.route: call for call in api.calls if call.status < 300}.values():
        for name in [name for name, value in call.path.items() if isinstance(value, str)]:
            api(call.token, call.route, call.body, refused=True, **call.path | {name: "%FF"})


OpenAPIV31SpecValidator(api.document).validate()
for area in (
    actions,
    authzen,
    delegation,
    kill_switches,
    relationships,
    administration,
    tools,
    agents_and_oauth,
    checks,
    attributes_and_policies,
    just_in_time,
    audit_log,
    credentials,
    unreadable_paths,
):
    area()
assert not api.unseen(), f"add a call to walk.py for each of {api.unseen()}"
Path(sys.argv[1]).write_text(json.dumps({"agent": BOT, "calls": [asdict(call) for call in api.calls]}))
print(f"ok: {len(api.calls)} calls of {len(api.operations)} routes are as described")
