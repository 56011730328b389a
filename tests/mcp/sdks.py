"""The official TypeScript and Python clients, behind one blocking interface."""

import json
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wire import PATIENCE, Json


@dataclass
class Sdk:
    tools: Callable[[], list[str]]
    call: Callable[[str, Json], Json]
    version: str | None = None


@contextmanager
def typescript(entry: Json) -> Iterator[Sdk]:
    """`entry` is as in a client's `mcpServers`."""
    command = ["node", Path(__file__).parent / "drive.mjs", json.dumps(entry)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as node:

        def ask(method: str, params: Json) -> Any:
            assert node.stdin and node.stdout
            print(json.dumps([method, params]), file=node.stdin, flush=True)
            return json.loads(node.stdout.readline())

        yield Sdk(
            lambda: [tool["name"] for tool in ask("listTools", {})["tools"]],
            lambda name, arguments: ask("callTool", {"name": name, "arguments": arguments}),
        )
    assert node.returncode == 0


@contextmanager
def python(entry: Json, mode: str = "auto") -> Iterator[Sdk]:
    # These take a second to load, which most workers can do without.
    import httpx2
    from anyio.from_thread import start_blocking_portal
    from mcp import Client, StdioServerParameters
    from mcp.client.streamable_http import streamable_http_client

    if "url" in entry:
        http = httpx2.AsyncClient(headers=entry["headers"], trust_env=False, timeout=PATIENCE)
        server = streamable_http_client(entry["url"], http_client=http)
    else:
        server = StdioServerParameters(**entry)
    unopened = Client(server, mode=mode, read_timeout_seconds=PATIENCE)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(unopened) as client:

        def call(name: str, arguments: Json) -> Json:
            return portal.call(client.call_tool, name, arguments).model_dump(by_alias=True, exclude_none=True)

        yield Sdk(
            lambda: [tool.name for tool in portal.call(client.list_tools).tools],
            call,
            client.protocol_version,
        )
