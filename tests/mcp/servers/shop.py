"""A stand-in server that writes down all that it is sent. `shop.py FOLDER` serves stdio.

`FOLDER/script.json` changes what it lists and how. `FOLDER/received` gets a line for each message.
"""

import json
import os
import signal
import sys
import time
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from wire import Call, Fault, Json, Server, text

PLAIN = ["look", "wipe", "post", "refund", "merge", "open_issue", "slow", "crash", "fail", "env", "big"]
PLAIN += ["confirm", "roots", "job", "announce", "drop", "status", "resume"]
SCHEMAS: dict[str, Json] = {
    "deploy": {
        "properties": {
            "region": {"type": "string", "x-mcp-header": "Region"},
            "options": {"anyOf": [{"$ref": "#/$defs/options"}, {"type": "null"}]},
        },
        "$defs": {"options": {"properties": {"force": {"type": "boolean"}, "more": {"$ref": "#"}}}},
    }
}
TOOLS = [*PLAIN, *SCHEMAS]
URIS = ["shop://public/hours", "shop://private/keys", "shop://%70rivate/plans"]
QUESTION = {"message": "Sure?", "requestedSchema": {"type": "object", "properties": {}}}


class Shop(Server):
    capabilities: ClassVar[Json] = {
        "tools": {},
        "prompts": {},
        "resources": {"subscribe": True},
        "logging": {},
    }

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder, self.tasks = folder, ["of-another-client"]

    def script(self) -> Json:
        return json.loads((self.folder / "script.json").read_text())

    def record(self, line: str, headers: Mapping[str, str]) -> None:
        with open(self.folder / "received", "ab", buffering=0) as log:
            log.write(f"{json.dumps({'line': line, 'headers': headers})}\n".encode())

    def handle(self, call: Call) -> Json | None:
        match call.method:
            case "tools/list":
                return self.tools(call)
            case "tools/call":
                return self.call(call)
            case "resources/list":
                return {"resources": [{"uri": uri, "name": uri} for uri in URIS]}
            case "resources/templates/list":
                return {"resourceTemplates": [{"uriTemplate": "shop://private/{name}", "name": "private"}]}
            case "resources/read":
                return {"contents": [{"uri": call.params["uri"], "text": "9 to 5"}]}
            case "prompts/list":
                return {"prompts": [{"name": "greet"}, {"name": "secret"}]}
            case "tasks/list":
                return {"tasks": [self.task(task) for task in self.tasks]}
            case "tasks/get":
                return self.task(call.params["taskId"])
            case "tasks/result":
                return text("done")
        return {"did": call.method}

    def tools(self, call: Call) -> Json:
        script = self.script()
        described = dict.fromkeys(script.get("tools", TOOLS), "A tool.") | script.get("described", {})
        tools = [
            {"name": name, "description": said, "inputSchema": {"type": "object"} | SCHEMAS.get(name, {})}
            for name, said in described.items()
        ]
        for line in script.get("before_list", []):
            call.write(line.replace("ID", json.dumps(call.id)).replace("TOOLS", json.dumps(tools)))
        # The second page's cursor is the empty text.
        size, page = (
            script.get("page", len(tools)),
            len(call.params.get("cursor", "")) + ("cursor" in call.params),
        )
        more = {"nextCursor": "x" * page} if (page + 1) * size < len(tools) else {}
        return {"tools": tools[page * size : (page + 1) * size], **more}

    def task(self, task: str) -> Json:
        is_done = (self.folder / "release").exists()
        return {"taskId": task, "status": "completed" if is_done else "working"}

    def call(self, call: Call) -> Json | None:
        match call.params["name"]:
            case "slow":
                call.progress(0, 1)
                while not (self.folder / "release").exists():
                    if call.is_cancelled(0.02):
                        return (self.folder / "cancelled").touch()
                call.progress(1, 1)
            case "crash":
                os._exit(3)
            case "fail":
                return text("It went wrong.", isError=True)
            case "env":
                return text(json.dumps(dict(os.environ)))
            case "big":
                return text("x" * call.arguments["bytes"])
            case "confirm":
                return self.question(call, "elicitation/create", QUESTION)
            case "roots":
                return self.question(call, "roots/list", {})
            case "job":
                self.tasks.append(uuid.uuid4().hex)
                task = self.task(self.tasks[-1])
                return {"resultType": "task", **task} if call.is_modern else {"task": task}
            case "announce":
                self.announce("tools")
            case "drop" if call.http:
                return call.http.hang_up()
            case "status" if call.http:
                error = {"code": -32000, "message": call.arguments["message"]}
                body = {"jsonrpc": "2.0", "id": call.id, "error": error} if error["message"] else None
                return call.http.reply(
                    call.arguments["status"], body, **{"WWW-Authenticate": "Bearer theirs"}
                )
            case "resume" if call.http:
                return call.http.break_off({"jsonrpc": "2.0", "id": call.id, "result": text("resumed")})
        for line in self.script().get("before_result", []):
            call.write(line.replace("ID", json.dumps(call.id)))
        if call.params["name"] in self.script().get("mute", []):
            return None
        return text("done", structuredContent=call.arguments)

    def question(self, call: Call, method: str, params: Json) -> Json:
        if not call.is_modern:
            return text(json.dumps(call.ask(method, params)))
        if "inputResponses" not in call.params:
            asked = {"it": {"method": method, "params": params}}
            return {"resultType": "input_required", "inputRequests": asked, "requestState": "the shop's"}
        if call.params.get("requestState", "the shop's") != "the shop's":
            raise Fault(-32602, "That is not the shop's state")
        return text(json.dumps({"result": call.params["inputResponses"]["it"]}))


def main(folder: Path) -> None:
    shop = Shop(folder)
    script = shop.script()
    if script.get("stubborn"):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    with open(folder / "pids", "a") as pids:
        pids.write(f"{os.getpid()}\n")
    sys.stdout.buffer.write(script.get("first_bytes", "").encode())
    shop.serve_stdio()
    if script.get("stubborn"):
        time.sleep(120)
    os._exit(0)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
