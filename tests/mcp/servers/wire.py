"""MCP's two transports in both eras, for servers that must control every byte that they send."""

import base64
import contextlib
import itertools
import json
import queue
import select
import socket
import sys
import threading
import uuid
from collections.abc import Callable, Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, ClassVar

Json = dict[str, Any]

LEGACY = ["2025-03-26", "2025-06-18", "2025-11-25"]
MODERN = "2026-07-28"
VERSION = "io.modelcontextprotocol/protocolVersion"
CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"
SUBSCRIPTION = "io.modelcontextprotocol/subscriptionId"
TASKS = "io.modelcontextprotocol/tasks"
NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}
NAMED_BY |= dict.fromkeys(["tasks/get", "tasks/update", "tasks/cancel"], "taskId")
CACHEABLE = ("server/discover", "resources/read")
STATUSES = {-32601: 404, -32602: 400, -32020: 400, -32021: 400, -32022: 400}
PATIENCE = 60


class Fault(Exception):
    """A JSON-RPC error."""

    def __init__(self, code: int, message: str, data: Any = None) -> None:
        self.error: Json = {"code": code, "message": message} | ({} if data is None else {"data": data})


def text(said: str, **more: Any) -> Json:
    return {"content": [{"type": "text", "text": said}], **more}


class Call:
    """A request. `write` sends a line, which need not be JSON, ahead of its response."""

    def __init__(self, server: "Server", message: Json, write: Callable[[str], None]) -> None:
        self.server, self.write, self.id, self.method = server, write, message["id"], message["method"]
        self.params: Json = message.get("params", {})
        self.meta: Json = self.params.get("_meta", {})
        self.arguments: Json = self.params.get("arguments") or {}
        self.is_modern = VERSION in self.meta
        self.http: Exchange | None = None
        self.cancelled = threading.Event()

    def notify(self, method: str, **params: Any) -> None:
        self.write(json.dumps({"jsonrpc": "2.0", "method": f"notifications/{method}", "params": params}))

    def progress(self, progress: int, total: int) -> None:
        if "progressToken" in self.meta:
            self.notify("progress", progressToken=self.meta["progressToken"], progress=progress, total=total)

    def ask(self, method: str, params: Json) -> Json:
        """Sends the client a request, and gives the whole response."""
        number = next(self.server.numbers)
        answer = self.server.asked[number] = queue.Queue()
        self.write(json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}))
        return answer.get(timeout=PATIENCE)

    def is_cancelled(self, within: float) -> bool:
        if self.is_modern and self.http and self.http.has_hung_up():
            self.cancelled.set()
        return self.cancelled.wait(within)


class Server:
    """The openings, subscriptions and checks that every server has. A subclass adds `handle`."""

    capabilities: ClassVar[Json]
    # Whether a result over HTTP always comes in a stream, or only when something went ahead of it.
    streams_results = False

    def __init__(self) -> None:
        self.numbers = itertools.count()
        self.asked: dict[int, queue.Queue[Json]] = {}
        self.calls: dict[Any, Call] = {}
        self.listeners: list[Call] = []
        self.streams: list[Callable[[str], None]] = []
        self.sessions: set[str] = set()
        # By event id: the response that a broken-off stream has yet to deliver.
        self.resumable: dict[str, Json] = {}
        # How the next requests for a stream fail. With 200, it opens and ends at once.
        self.stream_faults: list[int] = []

    def handle(self, call: Call) -> Json | None:
        """The result, or `None` to send no response."""
        raise Fault(-32601, "Method not found")

    def record(self, line: str, headers: Mapping[str, str]) -> None:
        """Is shown all that arrives."""

    def announce(self, family: str) -> None:
        """Tells the clients of both eras that a list has changed."""
        for listener in list(self.listeners):
            if listener.params["notifications"].get(f"{family}ListChanged"):
                listener.notify(f"{family}/list_changed", _meta={SUBSCRIPTION: listener.id})
        for write in list(self.streams):
            write(json.dumps({"jsonrpc": "2.0", "method": f"notifications/{family}/list_changed"}))

    def take(self, message: Json) -> None:
        """Takes a notification or a response."""
        if "method" not in message:
            self.asked.pop(message["id"]).put(message)
        elif message["method"] == "notifications/cancelled" and message["params"]["requestId"] in self.calls:
            self.calls[message["params"]["requestId"]].cancelled.set()

    def respond(self, call: Call) -> Json | None:
        try:
            result = self._modern(call) if call.is_modern else self._legacy(call)
        except Fault as fault:
            return {"jsonrpc": "2.0", "id": call.id, "error": fault.error}
        return None if result is None else {"jsonrpc": "2.0", "id": call.id, "result": result}

    def _legacy(self, call: Call) -> Json | None:
        if call.method != "initialize":
            return {} if call.method == "ping" else self.handle(call)
        asked = call.params["protocolVersion"]
        return {
            "protocolVersion": asked if asked in LEGACY else LEGACY[-1],
            "capabilities": self.capabilities,
            "serverInfo": {"name": "stand-in", "version": "1"},
        }

    def _modern(self, call: Call) -> Json | None:
        if CAPABILITIES not in call.meta:
            raise Fault(-32602, "The client's capabilities are missing")
        if call.meta[VERSION] != MODERN:
            raise Fault(-32022, "Unsupported", {"supported": [MODERN], "requested": call.meta[VERSION]})
        if call.method == "subscriptions/listen":
            return self._listen(call)
        if call.method == "server/discover":
            result: Json | None = {
                "supportedVersions": [MODERN, *LEGACY],
                "capabilities": self.capabilities | {"extensions": {TASKS: {}}},
                "_meta": {"io.modelcontextprotocol/serverInfo": {"name": "stand-in", "version": "1"}},
            }
        else:
            result = self.handle(call)
        is_cacheable = call.method in CACHEABLE or call.method.endswith("/list")
        hints = {"ttlMs": 60_000, "cacheScope": "public"} if is_cacheable else {}
        return None if result is None else {"resultType": "complete"} | hints | result

    def _listen(self, call: Call) -> None:
        self.listeners.append(call)
        wanted = call.params["notifications"]
        call.notify("subscriptions/acknowledged", notifications=wanted, _meta={SUBSCRIPTION: call.id})
        while not call.is_cancelled(0.05):
            pass
        self.listeners.remove(call)

    def serve_stdio(self) -> None:
        lock = threading.Lock()

        def write(line: str) -> None:
            with lock:
                sys.stdout.buffer.write(f"{line}\n".encode())
                sys.stdout.flush()

        def run(call: Call) -> None:
            if response := self.respond(call):
                write(json.dumps(response))

        for line in sys.stdin:
            self.record(line, {})
            message = json.loads(line)
            if message.get("method") == "initialize":
                self.streams = [write]
            if "method" in message and "id" in message:
                call = self.calls[message["id"]] = Call(self, message, write)
                threading.Thread(target=run, args=[call], daemon=True).start()
            else:
                self.take(message)

    def serve_http(self) -> "Listener":
        listener = Listener(("127.0.0.1", 0), Exchange)
        listener.mcp, listener.url = self, f"http://127.0.0.1:{listener.server_port}/mcp"
        threading.Thread(target=listener.serve_forever, args=[0.05], daemon=True).start()
        return listener


class Listener(ThreadingHTTPServer):
    mcp: Server
    url: str
    request_queue_size = 128


class Exchange(BaseHTTPRequestHandler):
    """One HTTP request."""

    server: Listener
    disable_nagle_algorithm = True
    is_answered = False

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def has_hung_up(self) -> bool:
        return bool(select.select([self.connection], [], [], 0)[0])

    def hang_up(self) -> None:
        self.is_answered = True
        self.connection.shutdown(socket.SHUT_RDWR)

    def reply(self, status: int, body: Json | None = None, **headers: str) -> None:
        self.is_answered = True
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json"} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if body is None else json.dumps(body).encode())

    def event(self, fields: str) -> None:
        with contextlib.suppress(OSError, ValueError):
            if not self.is_answered:
                self.reply(200, **{"Content-Type": "text/event-stream"})
            self.wfile.write(f"{fields}\n\n".encode())

    def write(self, line: str) -> None:
        self.event(f"data: {line}")

    def break_off(self, response: Json) -> None:
        """Ends the stream early. A client that takes it up again gets the response."""
        last = uuid.uuid4().hex
        self.server.mcp.resumable[last] = response
        self.event(f"id: {last}\nretry: 100\ndata: ")

    def header(self, name: str) -> str | None:
        """A mirrored header's value."""
        value = self.headers.get(name, None)
        value = value and value.strip()
        if not (value and value.startswith("=?base64?") and value.endswith("?=")):
            return value
        try:
            return base64.b64decode(value[9:-2], validate=True).decode()
        except ValueError:
            raise Fault(-32020, f"{name} is not base64") from None

    def _check_modern(self, call: Call) -> None:
        if not call.is_modern:
            raise Fault(-32602, "The protocol version is missing")
        mirrored = {"MCP-Protocol-Version": call.meta[VERSION], "Mcp-Method": call.method}
        if call.method in NAMED_BY:
            mirrored["Mcp-Name"] = call.params.get(NAMED_BY[call.method])
        if any(self.header(name) != value for name, value in mirrored.items()):
            raise Fault(-32020, "A header differs from the body")

    def _has_session(self) -> bool:
        session = self.headers.get("Mcp-Session-Id")
        if session not in self.server.mcp.sessions:
            error = {"code": -32000, "message": "No such session"}
            self.reply(404 if session else 400, {"jsonrpc": "2.0", "id": None, "error": error})
        return not self.is_answered

    def do_POST(self) -> None:
        mcp, line = self.server.mcp, self.rfile.read(int(self.headers["Content-Length"])).decode()
        if not self.headers["Host"].startswith(("127.0.0.1:", "localhost:")):
            return self.reply(403)
        message = json.loads(line)
        says_modern = self.headers.get("MCP-Protocol-Version") == MODERN
        is_modern = says_modern or VERSION in message.get("params", {}).get("_meta", {})
        if not is_modern and message.get("method") != "initialize" and not self._has_session():
            return None
        mcp.record(line, {name.lower(): value for name, value in self.headers.items()})
        if "method" not in message or "id" not in message:
            mcp.take(message)
            return self.reply(202)
        call = mcp.calls[message["id"]] = Call(mcp, message, self.write)
        call.http = self
        try:
            if is_modern:
                self._check_modern(call)
        except Fault as fault:
            return self.reply(400, {"jsonrpc": "2.0", "id": call.id, "error": fault.error})
        if (response := mcp.respond(call)) is None:
            return None
        if call.method == "initialize" and not is_modern:
            mcp.sessions.add(session := uuid.uuid4().hex)
            return self.reply(200, response, **{"Mcp-Session-Id": session})
        if self.is_answered or mcp.streams_results and "result" in response:
            return self.write(json.dumps(response))
        code = response.get("error", {}).get("code") if is_modern else None
        return self.reply(STATUSES.get(code, 200), response)

    def do_GET(self) -> None:
        if not self._has_session():
            return
        if waiting := self.server.mcp.resumable.pop(self.headers.get("Last-Event-ID", ""), None):
            return self.event(f"id: {uuid.uuid4().hex}\ndata: {json.dumps(waiting)}")
        if faults := self.server.mcp.stream_faults:
            status = faults.pop(0)
            return self.event("retry: 50") if status == 200 else self.reply(status)
        self.event(":")
        self.server.mcp.streams.append(self.write)
        select.select([self.connection], [], [])
        self.server.mcp.streams.remove(self.write)

    def do_DELETE(self) -> None:
        if self._has_session():
            self.server.mcp.sessions.remove(self.headers["Mcp-Session-Id"])
            self.reply(200)
