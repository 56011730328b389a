"""An MCP server that does no work: upstream.py [TOOLS [PORT]]

Each of its tools gives a text that it has ready. It speaks stdio, or with a port, HTTP.
"""

import json
import socket
import sys
import threading
from functools import cache
from typing import Any

LINE = 'The "quick" brown fox jumps over the lazy dog, and then does it once again, café.\n'


def text(size: int) -> str:
    return (LINE * (size // len(LINE) + 1))[:size]


@cache
def text_result(size: int) -> bytes:
    return json.dumps({"content": [{"type": "text", "text": text(size)}]}, ensure_ascii=False).encode()


@cache
def tool_list(count: int) -> bytes:
    """Each definition has about a kilobyte, as those of real servers do."""
    fields = {f"field_{at}": {"type": "string", "description": text(60)} for at in range(6)}
    schema = {"type": "object", "properties": {"size": {"type": "integer"}} | fields, "required": ["size"]}
    tools = [{"name": f"text_{at}", "description": text(250), "inputSchema": schema} for at in range(count)]
    return json.dumps({"tools": tools}).encode()


def opening(version: str) -> bytes:
    about = {"name": "upstream", "version": "1"}
    opened = {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": about}
    return json.dumps(opened).encode()


def response(message: dict[str, Any], tools: int) -> bytes:
    """Empty for a notification."""
    match message:
        case {"method": "tools/call"}:
            member = b'"result":' + text_result(message["params"]["arguments"]["size"])
        case {"method": "tools/list"}:
            member = b'"result":' + tool_list(tools)
        case {"method": "initialize"}:
            member = b'"result":' + opening(message["params"]["protocolVersion"])
        case {"id": _}:
            member = b'"error":{"code":-32601,"message":"No such method"}'
        case _:
            return b""
    return b'{"jsonrpc":"2.0","id":%s,%s}\n' % (json.dumps(message["id"]).encode(), member)


def converse(connection: socket.socket, tools: int) -> None:
    with connection, connection.makefile("rb") as reader:
        while first := reader.readline():
            head = b"".join(iter(reader.readline, b"\r\n")).lower()
            status, body = 405, b""
            if first.startswith(b"POST"):
                length = int(head.split(b"content-length:")[1].split()[0])
                body = response(json.loads(reader.read(length)), tools)
                status = 200 if body else 202
            head = b"HTTP/1.1 %d \r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"
            connection.sendall(head % (status, len(body)) + body)


def main(tools: int = 1, port: int | None = None) -> None:
    if port:
        listener = socket.create_server(("127.0.0.1", port))
        while True:
            threading.Thread(target=converse, args=(listener.accept()[0], tools), daemon=True).start()
    for line in sys.stdin.buffer:
        sys.stdout.buffer.write(response(json.loads(line), tools))
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
