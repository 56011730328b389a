"""An MCP server on stdio that does no work: its tool `text` gives a result that it has ready."""

import json
import sys
from functools import cache

LINE = 'The "quick" brown fox jumps over the lazy dog, and then does it once again, café.\n'


@cache
def text_result(size: int) -> bytes:
    text = (LINE * (size // len(LINE) + 1))[:size]
    return json.dumps({"content": [{"type": "text", "text": text}]}, ensure_ascii=False).encode()


def result(method: str, params: dict) -> bytes:
    if method == "tools/call":
        return text_result(params["arguments"]["size"])
    if method == "initialize":
        about = {"name": "upstream", "version": "1"}
        opening = {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": about,
        }
        return json.dumps(opening).encode()
    return (
        b'{"tools": [{"name": "text", "inputSchema": {"type": "object"}}]}' if method == "tools/list" else b""
    )


if __name__ == "__main__":
    for line in sys.stdin.buffer:
        message = json.loads(line)
        if "id" in message:
            answer = result(message["method"], message.get("params", {}))
            member = (
                b'"result":' + answer if answer else b'"error":{"code":-32601,"message":"No such method"}'
            )
            sys.stdout.buffer.write(
                b'{"jsonrpc":"2.0","id":%s,%s}\n' % (json.dumps(message["id"]).encode(), member)
            )
            sys.stdout.buffer.flush()
