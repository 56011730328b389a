"""Official clients and official servers, unmodified, with the gateway between them."""

import os
import subprocess
import sys

import pytest
import sdks
from wire import MODERN, Json
from world import SERVERS, World

from clients import LATEST_LEGACY, refusal, said


def official(name: str, argument: str) -> Json:
    program = f"{os.environ['MCP_PACKAGES']}/@modelcontextprotocol/server-{name}/dist/index.js"
    return {"command": "node", "args": [program, argument]}


def upstream(world: World, kind: str) -> Json:
    if kind == "filesystem":
        return official(kind, str(world.folder))
    if kind == "modern":
        return {"command": sys.executable, "args": ["-B", str(SERVERS / "notes.py")]}
    process = subprocess.Popen([sys.executable, SERVERS / "notes.py", "http"], stdout=subprocess.PIPE)
    world.processes.append(process)
    assert process.stdout
    return {"url": process.stdout.readline().decode().strip()}


def entry(world: World, place: str) -> Json:
    if place == "hosted":
        return {
            "url": f"{world.url}/mcp/it",
            "headers": {"Authorization": f"Bearer {world.token('agent:bot')}"},
        }
    return {
        "command": os.environ["SAYSO_BIN"],
        "args": world.gateway(place, "it"),
        "env": world.environment(),
    }


@pytest.mark.parametrize(
    ("sdk", "kind", "place"),
    [
        ("typescript", "filesystem", "local"),
        ("typescript", "filesystem", "hosted"),
        ("typescript", "modern", "bridge"),
        ("typescript", "modern over http", "local"),
        ("python", "filesystem", "local"),
        ("python", "filesystem", "bridge"),
        ("python", "modern", "local"),
        ("python", "modern", "hosted"),
        ("python", "modern over http", "bridge"),
    ],
)
def test_a_read_passes_a_write_waits_and_a_forbidden_path_is_refused(
    world: World, sdk: str, kind: str, place: str
) -> None:
    notes = world.folder / "notes"
    notes.mkdir()
    (notes / "old").write_text("a note")
    (world.folder / "notes.key").write_text("a secret")
    world.start(
        {"name": "notes", "effect": "deny", "when": f"!path_within(input.path, '{notes}')"},
        {"name": "writes", "effect": "require_approval", "resource": "it/write_file"},
        grants=[f"mcp_tool:it/{tool}#invoke@agent:bot" for tool in ["read_text_file", "write_file"]],
        servers={"it": upstream(world, kind) | {"hold": 0}},
    )
    # The client's probe gives up after 10 s, and on a busy machine this program can take that long to start.
    pinned = {"mode": MODERN} if (sdk, kind) == ("python", "modern") else {}
    with getattr(sdks, sdk)(entry(world, place), **pinned) as client:
        assert sdk != "python" or client.version == (LATEST_LEGACY if kind == "filesystem" else MODERN)
        assert client.tools() == ["read_text_file", "write_file"]
        assert said(client.call("read_text_file", {"path": f"{notes}/old"})) == "a note"
        for path in [f"{notes}.key", f"{notes}/../notes.key", "notes/../notes.key"]:
            assert refusal(client.call("read_text_file", {"path": path}))["status"] == "denied"
        escaping = {"path": f"{notes}/../sayso.json", "content": "{}"}
        assert refusal(client.call("write_file", escaping))["status"] == "denied"

        write = {"path": f"{notes}/new", "content": "once"}
        world.approve(refusal(client.call("write_file", write))["actionId"])
        assert not (notes / "new").exists()
        assert said(client.call("write_file", write)).startswith("Successfully wrote")
        assert (notes / "new").read_text() == "once"
        (notes / "new").unlink()
        assert refusal(client.call("write_file", write))["status"] == "pending"
        assert not (notes / "new").exists()


@pytest.mark.parametrize(("sdk", "place"), [("typescript", "bridge"), ("python", "hosted")])
def test_the_everything_server_is_guarded(world: World, sdk: str, place: str) -> None:
    tools = ["echo", "get-structured-content", "toggle-simulated-logging"]
    world.start(
        {
            "name": "notes",
            "effect": "deny",
            "resource": "it/echo",
            "when": "!path_within(input.message, '/notes')",
        },
        {"name": "cold", "effect": "deny", "resource": "it/get-str*", "when": "input.location == 'Chicago'"},
        {"name": "changes", "effect": "require_approval", "resource": "it/toggle-*"},
        grants=[f"mcp_tool:it/{tool}#invoke@agent:bot" for tool in tools],
        servers={"it": official("everything", "stdio") | {"hold": 0}},
    )
    with getattr(sdks, sdk)(entry(world, place)) as client:
        assert client.tools() == tools
        assert said(client.call("echo", {"message": "/notes/a"})) == "Echo: /notes/a"
        assert "temperature" in client.call(tools[1], {"location": "New York"})["structuredContent"]
        for call in [
            ("echo", {"message": "/notes/../a"}),
            (tools[1], {"location": "Chicago"}),
            ("get-env", {}),
        ]:
            assert refusal(client.call(*call))["status"] == "denied"
        # It turns something on and off, so its answers count its runs.
        for answer in ["Started", "Stopped"]:
            world.approve(refusal(client.call(tools[2], {}))["actionId"])
            assert said(client.call(tools[2], {})).startswith(answer)


def test_one_pin_serves_the_clients_of_both_eras(world: World) -> None:
    world.start(
        grants=["mcp_server:it#invoke@agent:bot"], servers={"it": upstream(world, "modern over http")}
    )
    for mode in ["auto", "legacy"]:
        with sdks.python(entry(world, "hosted"), mode) as client:
            assert client.tools() == ["read_text_file", "write_file"]
