"""The audit routes, and what every route under an organization has in common."""

from lumoauth_api_client import AdminAuditLogsApi
from server import Server

POLICY = """
agents: [{id: support}]
"""


def test_the_generated_client_reads_the_log(server: Server) -> None:
    server.token("agent:support")
    logs = AdminAuditLogsApi(server.generated(server.admin))
    page = logs.admin_audit_logs_list(server.org)
    assert (page.pagination.page, page.pagination.limit) == (1, 25)
    assert page.data[0].action == "token.issued"
    assert logs.admin_audit_logs_get(server.org, str(page.data[0].id)).data.id == page.data[0].id
    assert "token.issued" in logs.admin_audit_logs_actions(server.org).data
    assert "token.issued" in logs.admin_audit_logs_export(server.org)


def test_another_organizations_credential_is_no_credential(server: Server) -> None:
    other = server.administer("POST", "/api/v1/orgs", {"slug": "other"})["token"]
    refused = server.call("GET", "admin/audit-logs", other).json()
    assert (refused["error"], refused["status"]) == ("invalid_token", 401)


def test_an_unknown_route_is_refused_in_the_same_shape(server: Server) -> None:
    refused = server.call("GET", "nothing", server.admin).json()
    assert refused == {"error": "resource_not_found", "message": "there is no such route", "status": 404}
