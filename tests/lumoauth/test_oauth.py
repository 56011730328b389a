"""OAuth, keys and workload identity. PyJWT plays the resource server and the outside issuer."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote_plus

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from lumoauth import DelegationChain, JITContext, LumoAuthAgent, require_capability
from lumoauth.errors import LumoAuthApiError, LumoAuthAuthenticationError, LumoAuthPermissionDeniedError
from lumoauth_api_client import (
    AdminAgentsApi,
    AdminAgentsGenerateTokenRequest,
    IntrospectResponse,
    OIDCApi,
    TokenResponse,
    WellKnownApi,
)
from requests import Response
from server import Server

POLICY = """
agents:
  - id: research
    name: Research
    capabilities: ["read:documents", "tool:search_web", "delegate:on_behalf"]
    budgetPolicy: {max_tokens_per_day: 1000}
  - {id: second, capabilities: ["read:documents", "delegate:on_behalf"]}
  - {id: third, capabilities: ["read:*", "delegate:on_behalf"]}
  - {id: plain}
  - {id: "odd: one+&"}
users:
  - {id: ann, name: Ann, email: ann@example.com, roles: [reader]}
roles: {reader: [read.documents]}
tuples: ["permission:order.view#grantee@agent:plain"]
"""
EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange"
MCP = "https://mcp.example.com/mcp"
VIEW = {"action": "view", "resource": {"type": "order", "id": "o1"}, "effects": ["read"], "executor": "test"}


def new_secret(server: Server, agent: str) -> str:
    return server.cli("token", "create", f"agent:{agent}", "--kind", "client-secret").strip()


def signed_in(server: Server, agent: str) -> LumoAuthAgent:
    client = server.agent(agent, new_secret(server, agent))
    assert client.authenticate()
    return client


def verified(server: Server, token: str, audience: str | None = None) -> dict[str, Any]:
    """The claims, checked as a resource server would, from the metadata alone."""
    metadata = server.call("GET", ".well-known/oauth-authorization-server").json()
    key = jwt.PyJWKClient(metadata["jwks_uri"]).get_signing_key_from_jwt(token)
    issuer = metadata["issuer"]
    return jwt.decode(token, key, algorithms=["ES256"], issuer=issuer, audience=audience or issuer)


def introspected(server: Server, token: str) -> dict[str, Any]:
    return server.call("POST", "oauth/introspect", server.admin, data={"token": token}).json()


def refusal(call: Callable[[], object]) -> tuple[int, str]:
    with pytest.raises(LumoAuthApiError) as raised:
        call()
    return raised.value.status_code, raised.value.body["error"]


def test_client_credentials(server: Server) -> None:
    secret = new_secret(server, "research")
    answer = server.sdk().auth.client_credentials("research", secret)
    assert (answer["token_type"], answer["expires_in"]) == ("Bearer", 3600)
    assert answer["scope"] == "read.documents tool.search_web delegate.on_behalf"
    claims = verified(server, answer["access_token"])
    assert (claims["sub"], claims["client_id"], claims["tenant"]) == ("agent_research", "research", "acme")
    assert jwt.get_unverified_header(answer["access_token"])["typ"] == "at+jwt"
    assert server.audit("token.issued")[0]["targetId"] == claims["jti"]

    ask = server.sdk().auth.client_credentials
    assert ask("research", secret, ["read:documents", "write:documents"])["scope"] == "read:documents"
    assert refusal(lambda: ask("research", secret, ["write:documents"])) == (400, "invalid_scope")
    assert refusal(lambda: ask("second", secret)) == (401, "invalid_client")
    assert server.agent("research", "wrong").authenticate() is False
    assert secret not in server.log()


def test_an_ordinary_token_and_its_renewal_take_actions(server: Server) -> None:
    agent = server.agent("plain", new_secret(server, "plain"))
    assert agent.ensure_authenticated() and agent.token_scopes == []
    assert "lease" in agent.api_request("POST", "/api/v1/actions/start", data=VIEW).json()

    agent = signed_in(server, "research")
    assert agent.authenticate(agent.token_scopes)
    assert agent.api_request("GET", "/api/v1/actions").status_code == 200
    assert agent.authenticate(["read:documents"])
    assert agent.api_request("GET", "/api/v1/actions").status_code == 403
    assert agent.get_agent_info()["capabilities"] == ["read.documents", "read:documents"]


def test_the_generated_client_signs_in_with_basic_and_reads_every_answer(server: Server) -> None:
    client = server.generated(username="research", password=new_secret(server, "research"))

    def post(path: str, **form: str) -> Any:
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        request = client.param_serialize(
            "POST",
            f"{server.prefix}/oauth/{path}",
            header_params=headers,
            post_params=list(form.items()),
            auth_settings=["ClientAuth"],
        )
        return json.loads(client.call_api(*request).read())

    token = TokenResponse.from_dict(post("token", grant_type="client_credentials")).access_token
    live = IntrospectResponse.from_dict(post("introspect", token=token))
    assert (live.active, live.token_type, live.sub) == (True, "Bearer", "agent_research")
    info = OIDCApi(server.generated(token))
    assert info.userinfo(server.org).identity_type == info.userinfo_post(server.org).identity_type == "agent"
    assert post("revoke", token=token) == {}
    assert post("introspect", token=token) == {"active": False}

    known = WellKnownApi(server.generated())
    assert known.get_authorization_server_metadata(server.org).issuer == server.url + server.prefix
    assert [(key.kty, key.alg, key.use) for key in known.get_jwks(server.org).keys] == [
        ("EC", "ES256", "sig")
    ]
    assert server.call("GET", f"/.well-known/oauth-authorization-server{server.prefix}").ok
    assert server.call("GET", "/orgs/nobody/api/v1/.well-known/jwks.json").status_code == 404


def test_userinfo(server: Server) -> None:
    class Researcher(LumoAuthAgent):
        @require_capability("tool:search_web")
        def search(self) -> str:
            return "found"

        @require_capability("tool:send_mail")
        def mail(self) -> str:
            return "sent"

    agent = Researcher(server.url, server.org, "research", new_secret(server, "research"))
    assert agent.search() == "found" and agent.has_capability("tool.search_web")
    with pytest.raises(PermissionError):
        agent.mail()
    assert agent.get_budget_status() == {"max_tokens_per_day": 1000} and not agent.is_budget_exhausted()
    sdk = server.sdk(agent.access_token)
    assert sdk.auth.userinfo() == sdk.agents.info() == agent.get_agent_info()
    assert (sdk.agents.info()["name"], sdk.agents.budget()) == ("Research", {"max_tokens_per_day": 1000})
    assert "read:documents" in sdk.agents.capabilities()

    ann = sdk.auth.userinfo(server.token("user:ann"))
    assert ann == {"sub": ann["sub"], "tenant": "acme", "name": "Ann", "email": "ann@example.com"}
    assert len(ann["sub"]) == 36
    assert refusal(server.sdk(api_key=server.admin).auth.userinfo) == (401, "invalid_token")


def test_the_outermost_actor_is_the_present_one_and_a_fourth_is_refused(server: Server) -> None:
    agent, ann = signed_in(server, "research"), server.token("user:ann", "read:documents", "write:documents")
    chain = DelegationChain(agent)
    chain.set_user_token("s", ann)
    first = chain.exchange("s")
    assert chain.get_subject(first) == server.sdk(ann).auth.userinfo()["sub"]
    assert verified(server, first, "research")["scope"] == "read.documents"
    assert chain.request("s", "GET", "/api/v1/whoami").json()["subject"] == "agent:research"

    second = chain.delegate_to_sub_agent("s", signed_in(server, "second").access_token)
    third = agent.delegation.exchange(second, signed_in(server, "third").access_token)
    assert third["issued_token_type"] == "urn:ietf:params:oauth:token-type:access_token"
    assert chain.parse_actor_chain(third["access_token"]) == ["agent_third", "agent_second", "agent_research"]
    assert introspected(server, third["access_token"])["act"]["sub"] == "agent_third"
    with pytest.raises(LumoAuthPermissionDeniedError) as raised:
        agent.delegation.exchange(third["access_token"], agent.access_token)
    assert (raised.value.body["error"], raised.value.body["max_depth"]) == ("delegation_depth_exceeded", 3)
    assert server.audit("token.exchanged")[0]["context"]["actors"] == [
        "agent:research",
        "agent:second",
        "agent:third",
    ]

    exchange = agent.delegation.exchange
    assert refusal(lambda: exchange(ann, signed_in(server, "plain").access_token)) == (
        403,
        "delegation_not_allowed",
    )
    assert refusal(lambda: exchange(server.admin, agent.access_token)) == (400, "invalid_grant")

    agent.delegation.revoke(first, client_id="research", client_secret=agent.client_secret)
    assert introspected(server, third["access_token"]) == {"active": False}
    assert chain.request("s", "GET", "/api/v1/whoami").status_code == 401
    assert chain.revoke("s") and not chain.has_delegation("s")


def test_a_delegated_token_asks_with_its_users_rights_and_within_its_scope(server: Server) -> None:
    agent, ann = signed_in(server, "third"), server.token("user:ann", "read:*")
    for_ann = server.sdk(agent.delegation.exchange(ann, agent.access_token)["access_token"]).agents
    assert for_ann.is_allowed("read:documents")
    assert agent.is_allowed("read:payroll") and not for_ann.is_allowed("read:payroll")
    narrow = agent.delegation.exchange(ann, agent.access_token, ["read:payroll"])["access_token"]
    assert not server.sdk(narrow).agents.is_allowed("read:documents")
    context = JITContext(agent)
    assert context.delegate_on_behalf_of(ann) is True
    assert context.delegate_on_behalf_of(server.admin) is False


def test_a_suspension_ends_tokens_for_good_and_the_secret_for_its_time(server: Server) -> None:
    created = server.administer("POST", "admin/agents", {"name": "Brief"})["data"]
    agent = server.agent(created["clientId"], created["clientSecret"])
    assert agent.authenticate()
    before = server.sdk(agent.access_token).auth
    server.administer("POST", f"admin/agents/{created['id']}/deactivate")
    assert refusal(before.userinfo) == (401, "invalid_token")
    assert refusal(lambda: before.client_credentials(agent.client_id, agent.client_secret)) == (
        401,
        "invalid_client",
    )
    server.administer("POST", f"admin/agents/{created['id']}/activate")
    assert refusal(before.userinfo) == (401, "invalid_token")
    assert agent.authenticate() and agent.get_agent_info()["name"] == "Brief"

    server.administer("DELETE", f"admin/agents/{created['id']}")
    server.administer("POST", "admin/agents", {"id": created["id"], "name": "Another"})
    assert not agent.authenticate()


def test_whoever_is_handed_a_token_can_only_narrow_it(server: Server) -> None:
    agent, auth = signed_in(server, "research"), server.sdk().auth
    assert verified(server, agent.get_mcp_token(MCP), MCP)["sub"] == "agent_research"
    short = server.administer(
        "POST", "admin/agents/research/token", {"expiresIn": 300, "scopes": ["read:documents"]}
    )
    handed = server.sdk(short["data"]["accessToken"]).mcp.get_token(MCP)
    again = auth.token_exchange(handed, scopes=["read:documents", "tool:search_web"], audience="ignored")
    assert again["scope"] == "read:documents" and again["expires_in"] <= 300
    assert verified(server, again["access_token"], MCP)
    assert refusal(lambda: auth.token_exchange(handed, resource=f"{MCP}2")) == (400, "invalid_target")
    assert refusal(lambda: auth.userinfo(handed)) == (401, "invalid_token")
    assert agent.get_mcp_token("http://mcp.example.com/mcp") is None


def test_a_token_that_we_did_not_sign_with_es256_opens_nothing(server: Server) -> None:
    token = signed_in(server, "research").access_token
    claims, header = verified(server, token), jwt.get_unverified_header(token)
    public = json.dumps(server.call("GET", ".well-known/jwks.json").json()["keys"][0]).encode().hex()
    headers = {"kid": header["kid"], "typ": "at+jwt"}
    other = jwt.encode(claims | {"exp": claims["exp"] + 1}, None, "none", headers).split(".")[1]
    head, _, signature = token.split(".")
    for forged in [
        jwt.encode(claims, public, "HS256", headers),
        jwt.encode(claims, None, "none", headers),
        f"{head}.{other}.{signature}",
    ]:
        assert server.call("GET", "/api/v1/whoami", forged).status_code == 401
        assert introspected(server, forged) == {"active": False}


def test_grants_that_are_not_served_and_malformed_requests(server: Server) -> None:
    agent, auth = signed_in(server, "research"), server.sdk().auth
    back, client = "http://127.0.0.1/back", {"client_id": "research", "client_secret": agent.client_secret}
    for call in [
        lambda: auth.exchange_code("code", back, **client),
        lambda: auth.refresh_token("token", **client),
        lambda: agent.delegation.exchange_code("code", back, **client),
        lambda: agent.delegation.refresh_user_token("token", **client),
    ]:
        assert refusal(call) == (400, "unsupported_grant_type")
    chain = DelegationChain(agent, redirect_uri=back)
    assert chain.handle_consent_callback("s", "code") is False
    consent = server.call("GET", chain.get_consent_url("s").removeprefix(server.url), allow_redirects=False)
    assert (consent.status_code, consent.json()["error"]) == (400, "unsupported_response_type")

    grant, kind = {"grant_type": "client_credentials"}, "urn:ietf:params:oauth:token-type:"
    trade = {"grant_type": EXCHANGE, "subject_token": server.token("agent:research")}
    for options, error in [
        ({}, "invalid_request"),
        ({"json": grant | client}, "invalid_request"),
        ({"data": grant}, "invalid_client"),
        ({"data": grant | client, "params": {"scope": "read:documents"}}, "invalid_request"),
        ({"data": grant | client | {"scope": ["a", "b"]}}, "invalid_request"),
        ({"data": grant | client, "auth": ("research", agent.client_secret)}, "invalid_request"),
        ({"data": grant | client | {"padding": "x" * 200_000}}, "too_large"),
        ({"data": trade | {"subject_token_type": f"{kind}id_token"}}, "unsupported_token_type"),
        ({"data": trade | {"subject_token_type": f"{kind}jwt"}}, "invalid_grant"),
        ({"data": trade | {"actor_token": "", "actor_token_type": f"{kind}jwt"}}, "invalid_request"),
    ]:
        answer = server.call("POST", "oauth/token", **options).json()
        assert answer == {"error": error, "error_description": answer["error_description"]}

    odd = "odd: one+&"
    issued = server.call("POST", "oauth/token", data=grant, auth=(quote_plus(odd), new_secret(server, odd)))
    assert (issued.status_code, issued.headers["Cache-Control"]) == (200, "no-store")


def test_no_consent_url_leads_to_a_sign_in(server: Server) -> None:
    sdk, asked = (
        server.sdk(),
        {"client_id": "research", "redirect_uri": "http://127.0.0.1/back", "state": "s"},
    )
    for url in [sdk.auth.authorization_url(**asked), sdk.delegation.consent_url(**asked, scopes=["a"])]:
        answer = server.call("GET", url.removeprefix(server.url), allow_redirects=False)
        assert (answer.status_code, answer.json()["error"]) == (400, "unsupported_response_type")


def test_a_revocation_that_is_refused_says_so(server: Server) -> None:
    agent, revoke = signed_in(server, "research"), server.sdk().auth.revoke
    token, other = agent.access_token, {"client_id": "second", "client_secret": new_secret(server, "second")}
    assert refusal(lambda: revoke(token)) == (401, "invalid_client")
    assert refusal(lambda: revoke(token, **other)) == (400, "unauthorized_client")
    assert revoke("unknown", **other) == {} and agent.get_agent_info()
    assert revoke(token, client_id="research", client_secret=agent.client_secret) == {}
    with pytest.raises(LumoAuthAuthenticationError):
        agent.get_agent_info()
    assert server.audit("token.revoked")[0]["targetId"] == verified(server, token)["jti"]


def test_an_organization_key_rotates_credentials_and_mints_for_a_day_at_most(
    serve: Callable[..., Server],
) -> None:
    server = serve(POLICY)
    key = server.cli("token", "create", "user:admin", "--kind", "organization-key").strip()
    assert key.startswith("lmk_") and server.call("GET", "/api/v1/whoami", key).status_code == 401
    agents = AdminAgentsApi(server.generated(api_key={"ApiKeyAuth": key}))

    def opens(token: str) -> bool:
        return server.call("GET", "/api/v1/whoami", token).ok

    before, old_key = signed_in(server, "research"), server.token("agent:research")
    rotated = agents.admin_agents_rotate_credentials(server.org, "research").data
    after = server.agent(rotated["clientId"], rotated["clientSecret"])
    assert not opens(before.access_token) and not before.authenticate() and after.authenticate()
    assert opens(old_key)
    new_key = agents.admin_agents_agents_rotate_key(server.org, "research").api_key
    assert opens(new_key) and not opens(old_key)
    agents.admin_agents_revoke_key(server.org, "research")
    assert not opens(new_key) and opens(after.access_token)

    day = AdminAgentsGenerateTokenRequest(expiresIn=86_400, scopes=["read:documents"])
    minted = agents.admin_agents_generate_token(server.org, "research", day).data
    assert (minted.expires_in, minted.scopes, opens(minted.access_token)) == (
        86_400,
        ["read:documents"],
        True,
    )
    for body in [{"expiresIn": 30 * 86_400}, {"expiresIn": 0}, {"scopes": ["write:documents"]}]:
        assert server.call("POST", "admin/agents/research/token", server.admin, json=body).status_code == 400
    assert server.call("POST", "admin/agents/nobody/rotate-key", server.admin).status_code == 404
    killed = server.call("POST", "/api/v1/agents/research/kill", headers={"X-API-Key": key}).json()
    assert {result["status"] for result in killed["results"]} == {"fulfilled"}
    server.cli("agents", "restore", "research")
    assert not opens(minted.access_token)


def test_a_resource_server_follows_a_rotation_of_the_signing_key(serve: Callable[..., Server]) -> None:
    server = serve(POLICY)
    old = signed_in(server, "research").access_token
    assert "now signs access tokens" in server.cli("keys", "rotate")
    new = signed_in(server, "research").access_token
    assert jwt.get_unverified_header(old)["kid"] != jwt.get_unverified_header(new)["kid"]
    assert verified(server, old) and verified(server, new) and "retired" in server.cli("keys")
    server.cli("keys", "rotate", "--revoke")
    with pytest.raises(jwt.PyJWKClientError):
        verified(server, new)


def test_a_workload_signs_in_with_its_platforms_jwt(serve: Callable[..., Server]) -> None:
    key, name, subject = (
        rsa.generate_private_key(65537, 2048),
        "https://cluster.example",
        "system:serviceaccount:shop:bot",
    )
    issuer = {
        "issuer": name,
        "audience": "sayso",
        "keys": [jwt.algorithms.RSAAlgorithm.to_jwk(key.public_key(), as_dict=True)],
        "workloads": [{"subject": subject, "agent": "plain"}],
    }
    server = serve(f"{POLICY}issuers: [{json.dumps(issuer)}]\n")
    assert subject in server.cli("export")

    def sign_in(subject: str) -> list[dict[str, Any]]:
        proof = jwt.encode(
            {"iss": name, "aud": ["sayso"], "sub": subject, "exp": time.time() + 600}, key, "RS256"
        )
        forms = [
            {"grant_type": "urn:ietf:params:oauth:grant-type:jwt-bearer", "assertion": proof},
            {
                "grant_type": "client_credentials",
                "client_assertion_type": "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
                "client_assertion": proof,
            },
        ]
        return [server.call("POST", "oauth/token", data=form).json() for form in forms]

    for answer in sign_in(subject):
        assert answer["expires_in"] <= 600
        assert (
            "lease" in server.call("POST", "/api/v1/actions/start", answer["access_token"], json=VIEW).json()
        )
    assert server.audit("token.issued")[0]["context"]["workload"] == {"issuer": name, "subject": subject}
    assert [answer["error"] for answer in sign_in("another")] == ["invalid_grant", "invalid_client"]


def test_a_token_for_one_mcp_endpoint_opens_that_and_nothing_else(serve: Callable[..., Server]) -> None:
    entry = {"command": sys.executable, "args": [str(Path(__file__).with_name("tool_server.py"))]}
    server = serve(f"""
agents:
  - {{id: own, capabilities: [read.documents]}}
  - {{id: helper, capabilities: [delegate.on_behalf, mcp_tool.invoke]}}
tuples: ["mcp_server:tools#invoke@agent:own", "mcp_server:tools#invoke@user:ann"]
servers: {json.dumps({"tools": entry, "others": entry})}
""")

    def send(token: str | None, message: dict[str, Any], name: str = "tools", **headers: str) -> Response:
        headers["Accept"] = "application/json, text/event-stream"
        body = {"jsonrpc": "2.0"} | message
        return server.call("POST", f"/mcp/{name}", token, json=body, headers=headers)

    client = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "t", "version": "1"},
    }
    opening = {"id": 1, "method": "initialize", "params": client}

    def is_greeted(token: str) -> bool:
        session = {"Mcp-Session-Id": send(token, opening).headers["Mcp-Session-Id"]}
        send(token, {"method": "notifications/initialized"}, **session)
        answer = send(token, {"id": 2, "method": "tools/call", "params": {"name": "hello"}}, **session)
        return '"text":"hello"' in answer.text.replace(" ", "")

    described = f"{server.url}/.well-known/oauth-protected-resource/mcp/tools"
    assert send(None, opening).headers["WWW-Authenticate"] == f'Bearer resource_metadata="{described}"'
    metadata = server.call("GET", described.removeprefix(server.url)).json()
    resource = metadata["resource"]
    assert (resource, metadata["authorization_servers"]) == (
        f"{server.url}/mcp/tools",
        [server.url + server.prefix],
    )

    own, helper = signed_in(server, "own"), signed_in(server, "helper")
    bound = own.get_mcp_token(resource)
    assert is_greeted(own.access_token) and is_greeted(bound)
    for refused in [send(bound, opening, "others"), send(own.get_mcp_token(MCP), opening)]:
        assert refused.status_code == 401 and "resource_metadata" in refused.headers["WWW-Authenticate"]
    assert server.call("GET", "/api/v1/whoami", bound).status_code == 401
    narrowed = server.sdk().auth.token_exchange(bound, scopes=["read.documents"])["access_token"]
    assert not is_greeted(narrowed)

    ann = server.token("user:ann", "mcp_tool.invoke")
    for_ann = helper.delegation.exchange(ann, helper.access_token, resource=resource)["access_token"]
    assert is_greeted(for_ann) and not is_greeted(helper.access_token)
    assert server.audit("action.started")[0]["context"]["userId"] == "ann"
