"""What an agent or an MCP server wrote steers no terminal and no spreadsheet."""

import contextlib
import csv
import io
import json
import os
import pty
import re

import pytest
from world import ORG, World

# Clears the screen, forges a line, and then reverses, hides and breaks text in other ways.
HOSTILE = "x\x1b[2J\r\nFORGED\x08\x9b\u202e\u200b\u2028\x85\U000e0041"
# For the places that refuse a control character.
MILD = "x\u202e\u200bFORGED\U000e0041"
FORMULAS = ["=1+1", "a;=1+1;", 'a";+1', "a\n@SUM(1)", "\t-1"]


def on_a_terminal(world: World, line: str, token: str | None = None) -> str:
    ours, theirs = pty.openpty()
    command, shown = world.start(*line.split(), token=token, stdout=theirs, stderr=theirs), b""
    os.close(theirs)
    # Linux reports the end as an error.
    with contextlib.suppress(OSError):
        while more := os.read(ours, 65536):
            shown += more
    os.close(ours)
    command.communicate()
    return shown.decode().replace("\r\n", "\n")


@pytest.fixture(scope="module")
def requests(world: World) -> list[str]:
    call, bot = world.call, world.bot
    call(bot, f"POST {ORG}/agents/register", {"client_id": "bot", "name": MILD})
    call(world.admin, f"POST {ORG}/admin/agents", {"id": "named", "name": MILD, "description": MILD}).json()
    task = call(bot, f"POST {ORG}/jit/task", {"name": HOSTILE, "type": HOSTILE}).json()["task_id"]
    details = {"type": "file", "actions": ["write"], "identifier": HOSTILE, HOSTILE: HOSTILE}
    asked = {"task_id": task, "authorization_details": details, "justification": HOSTILE}
    jit = call(bot, f"POST {ORG}/jit/request", asked).json()["request_id"]
    push = {"task_id": HOSTILE, "on_behalf_of": "maria", "reason": HOSTILE, "meta": {HOSTILE: HOSTILE}}
    handle = call(bot, f"POST {ORG}/agents/me/approvals", push).json()["approval_token"]
    question = {"subject": {"type": "agent", "id": "bot"}, "action": {"name": "refund"}}
    question |= {"resource": {"type": "customer", "id": HOSTILE}, "context": {"input": {HOSTILE: HOSTILE}}}
    denial = call(bot, "POST /access/v1/evaluation", question).json()["context"]["access_request"]
    submitted = question | {"denial": denial, "client": {"name": HOSTILE}}
    access = call(bot, "POST /access/v1/requests", submitted).json()["task"]["id"]
    for tools in (
        [{"name": "a", "description": "plain"}],
        [{"name": "a", "description": HOSTILE}, {"name": MILD}],
    ):
        call(bot, "POST /api/v1/mcp/servers/program/tools", {"tools": tools}).json()
    return [jit, handle, access]


def test_no_command_obeys_an_escape(world: World, requests: list[str]) -> None:
    lines = ["approvals", "tools", "agents", "agents show named", "audit", "export"]
    lines += [f"actions show {id}" for id in requests]
    commands = [(f"{line} {form}", None) for line in lines for form in ("", "--json")]
    commands += [("audit export", None), ("audit export --format csv", None), ("approvals", world.maria)]
    commands += [(f"approvals approve {id}", world.maria) for id in requests]
    for line, token in [*commands, ("agents inventory bot", None), ("tools accept program", None)]:
        shown = on_a_terminal(world, line, token)
        raw = {character for character in HOSTILE if not character.isprintable() and character != "\n"}
        assert not raw & set(shown) and "\nFORGED" not in shown, f"{line}: {shown!r}"
        assert "FORGED" in shown or line.startswith(("approvals approve", "agents inventory")), (
            f"{line}: {shown}"
        )


def test_no_cell_is_a_formula_under_any_separator(world: World) -> None:
    for formula in FORMULAS:
        question = {"subject": {"type": "agent", "id": formula}, "action": {"name": "read"}}
        question["resource"] = {"type": "customer", "id": formula}
        world.call(world.bot, "POST /access/v1/evaluation", question).json()
    by_api = world.call(world.admin, f"GET {ORG}/admin/audit-logs/export").text
    by_console = world.send("GET /console/activity/export?format=csv", {"Cookie": world.cookie}).text
    for text in (by_api, by_console, world.run("audit", "export", "--format", "csv")):
        assert "SUM(1)" in text
        for separator in ",;\t":
            rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
            assert not [cell for row in rows for cell in row if cell.lstrip().startswith(tuple("=+-@"))]


def test_an_oauth_error_has_only_the_characters_that_rfc_6749_allows(world: World) -> None:
    client = {"grant_type": "client_credentials", "client_id": "bot", "client_secret": world.bot}
    refusal = world.form(f"{ORG}/oauth/token", client | {"scope": f'{MILD}..\\"'})
    assert re.fullmatch(r"[ !#-\[\]-~]*FORGED[ !#-\[\]-~]*", json.loads(refusal.text)["error_description"])
