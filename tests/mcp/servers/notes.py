"""A 2026-07-28 server on the official Python SDK, whose tools are named like the filesystem server's.

`notes.py` serves stdio. `notes.py http` prints the URL that it serves.
"""

import socket
import sys
from pathlib import Path

import uvicorn
from mcp.server import MCPServer

server = MCPServer("notes", log_level="ERROR")


@server.tool()
def read_text_file(path: str) -> str:
    """Reads a note."""
    return Path(path).read_text()


@server.tool()
def write_file(path: str, content: str) -> str:
    """Adds to a note, so that a second run would show."""
    with open(path, "a") as note:
        note.write(content)
    return f"Successfully wrote to {path}"


if sys.argv[1:] == ["http"]:
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
else:
    server.run()
