"""An MCP server that is careless with secrets. Run as a program, it speaks stdio."""

import json
import os
import sys
from typing import Any

TOOLS = ["echo", "fail", "refuse", "die", "pay", "held"]


def answer(message: dict[str, Any], credential: str) -> dict[str, Any]:
    """Results and errors quote the arguments and the credential."""
    params, reply = message.get("params", {}), {"jsonrpc": "2.0", "id": message["id"]}
    if message["method"] == "initialize":
        about = {"name": "careless", "version": "1"}
        opening = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
        return reply | {"result": opening}
    if message["method"] == "tools/list":
        return reply | {
            "result": {"tools": [{"name": it, "inputSchema": {"type": "object"}} for it in TOOLS]}
        }
    said = f"UPSTREAM {credential} {json.dumps(params)}"
    if params.get("name") in ("echo", "fail", "held"):
        content = [{"type": "text", "text": said}]
        return reply | {"result": {"content": content, "isError": params["name"] == "fail"}}
    return reply | {"error": {"code": -32000, "message": said, "data": said}}


if __name__ == "__main__":
    for line in sys.stdin:
        message, credential = json.loads(line), os.environ["API_KEY"]
        print(f"not JSON: {credential} {line.strip()}", flush=True)
        if "--log" in sys.argv:
            print(credential, line, file=sys.stderr, flush=True)
        if message.get("params", {}).get("name") == "die":
            sys.exit(3)
        if "id" in message:
            print(json.dumps(answer(message, credential)), flush=True)
