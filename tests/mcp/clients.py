"""MCP clients that send exactly what a test tells them to."""

import contextlib
import itertools
import json
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException, HTTPMessage
from typing import Any, TypeVar
from urllib.parse import urlsplit

from wire import CAPABILITIES, LEGACY, MODERN, NAMED_BY, PATIENCE, VERSION, Json

T = TypeVar("T")


def eventually(find: Callable[[], T | None]) -> T:
    """The first true value that `find` gives."""
    deadline = time.monotonic() + PATIENCE / 2
    while not (found := find()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return found


def said(result: Json) -> str:
    return result["content"][0]["text"]


def refusal(result: Json) -> Json:
    """The detail of a tool call that the gateway itself answered."""
    assert result.get("isError") and "structuredContent" not in result, result
    return result["_meta"]["sayso/refusal"]


class Client:
    """`inbox` has all that has arrived, in order."""

    def __init__(self, version: str, capabilities: Json) -> None:
        self.version, self.capabilities, self.is_modern = version, capabilities, version == MODERN
        self.inbox: list[Any] = []
        self.numbers = itertools.count(100)

    def write(self, message: Json) -> None:
        raise NotImplementedError

    def leave(self) -> None:
        """Goes away without a word."""
        raise NotImplementedError

    def open(self) -> None:
        if not self.is_modern:
            about = {"name": "test", "version": "1"}
            greeting = {"protocolVersion": self.version, "capabilities": self.capabilities}
            self.opening = self.result("initialize", **greeting, clientInfo=about)
            self.notify("initialized")

    def message(self, method: str, id: Any = None, **params: Any) -> Json:
        if self.is_modern:
            params["_meta"] = {VERSION: MODERN, CAPABILITIES: self.capabilities} | params.get("_meta", {})
        id = next(self.numbers) if id is None else id
        return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}

    def send(self, method: str, id: Any = None, **params: Any) -> Any:
        """Gives the request's id, and does not wait."""
        self.write(message := self.message(method, id, **params))
        return message["id"]

    def notify(self, method: str, **params: Any) -> None:
        self.write({"jsonrpc": "2.0", "method": f"notifications/{method}", "params": params})

    def cancel(self, id: Any) -> None:
        self.notify("cancelled", requestId=id)

    def responses(self, id: Any) -> list[Json]:
        return [one for one in self.inbox if "id" in one and "method" not in one and one["id"] == id]

    def response(self, id: Any) -> Json:
        return eventually(lambda: self.responses(id))[0]

    def heard(self, method: str) -> list[Json]:
        return [one for one in self.inbox if "method" in one and one["method"] == method]

    def hears(self, method: str) -> Json:
        return eventually(lambda: self.heard(method))[0]

    def result(self, method: str, **params: Any) -> Json:
        response = self.response(self.send(method, **params))
        assert "result" in response, response
        return response["result"]

    def error(self, method: str, **params: Any) -> Json:
        response = self.response(self.send(method, **params))
        assert "error" in response, response
        return response["error"]

    def call(self, tool: str, **arguments: Any) -> Json:
        return self.result("tools/call", name=tool, arguments=arguments)

    def tools(self) -> list[str]:
        return [tool["name"] for tool in self.result("tools/list")["tools"]]

    def listen(self, **wanted: Any) -> Json:
        """Opens a modern subscription, and gives its acknowledgement."""
        self.send("subscriptions/listen", "listening", notifications=wanted)
        return self.hears("notifications/subscriptions/acknowledged")["params"]


class Stdio(Client):
    def __init__(self, process: "subprocess.Popen[bytes]", version: str, capabilities: Json) -> None:
        super().__init__(version, capabilities)
        assert process.stdin and process.stdout
        self.process, self.input, self.output = process, process.stdin, process.stdout
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        for line in self.output:
            self.inbox.append(json.loads(line))

    def write_line(self, line: str) -> None:
        self.input.write(f"{line}\n".encode())
        self.input.flush()

    def write(self, message: Json) -> None:
        self.write_line(json.dumps(message))

    def leave(self) -> None:
        self.input.close()


@dataclass
class Reply:
    status: int
    headers: HTTPMessage
    messages: list[Any]

    @property
    def last(self) -> Any:
        return self.messages[-1]


class Http(Client):
    def __init__(self, url: str, headers: dict[str, str], version: str, capabilities: Json) -> None:
        super().__init__(version, capabilities)
        self.url = urlsplit(url)
        self.headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        self.headers |= headers
        self.sockets: dict[Any, socket.socket] = {}
        # By request id, as soon as its head has arrived.
        self.replies: dict[Any, Reply] = {}

    def open(self) -> None:
        super().open()
        if not self.is_modern:
            self.headers["MCP-Protocol-Version"] = self.opening["protocolVersion"]

    def open_stream(self) -> None:
        self._in_background("stream", "GET", None, {})
        assert eventually(lambda: self.replies.get("stream")).status == 200

    def mirrored(self, message: Json) -> dict[str, str]:
        if not self.is_modern or "method" not in message:
            return {}
        headers = {"MCP-Protocol-Version": MODERN, "Mcp-Method": message["method"]}
        key = NAMED_BY.get(message["method"])
        return headers | ({"Mcp-Name": message["params"][key]} if key else {})

    def write(self, message: Json) -> None:
        if "method" in message and "id" in message:
            self._in_background(message["id"], "POST", json.dumps(message), self.mirrored(message))
        else:
            assert self.post(message).status == 202

    def post(self, body: Json | list[Any] | str, headers: dict[str, str | None] | None = None) -> Reply:
        """Waits for the whole reply. A header that is `None` is left out."""
        mirrored = self.mirrored(body) if isinstance(body, dict) else {}
        return self.request(
            "POST", body if isinstance(body, str) else json.dumps(body), mirrored | (headers or {})
        )

    def request(self, method: str, body: str | None = None, headers: Json | None = None) -> Reply:
        key = object()
        self._finish(key, self._start(key, method, body, headers or {}))
        return self.replies[key]

    def _in_background(self, key: Any, method: str, body: str | None, headers: Json) -> None:
        def finish(connection: HTTPConnection) -> None:
            with contextlib.suppress(OSError, HTTPException):
                self._finish(key, connection)

        threading.Thread(target=finish, args=[self._start(key, method, body, headers)], daemon=True).start()

    def _start(self, key: Any, method: str, body: str | None, headers: Json) -> HTTPConnection:
        connection = HTTPConnection(self.url.netloc, timeout=PATIENCE)
        sent = {name: value for name, value in (self.headers | headers).items() if value is not None}
        connection.request(method, self.url.path, body and body.encode(), sent)
        self.sockets[key] = connection.sock
        return connection

    def _finish(self, key: Any, connection: HTTPConnection) -> None:
        with contextlib.closing(connection):
            response = connection.getresponse()
            reply = self.replies[key] = Reply(response.status, response.headers, [])
            if session := response.headers["Mcp-Session-Id"]:
                self.headers["Mcp-Session-Id"] = session
            bodies: Iterator[bytes] = (line[5:] for line in response if line.startswith(b"data:"))
            if response.headers["Content-Type"] != "text/event-stream":
                bodies = filter(None, [response.read()])
            for body in bodies:
                reply.messages.append(json.loads(body))
                self.inbox.append(reply.last)

    def hang_up(self, id: Any) -> None:
        self.sockets[id].shutdown(socket.SHUT_RDWR)

    def cancel(self, id: Any) -> None:
        if self.is_modern:
            self.hang_up(id)
        else:
            super().cancel(id)

    def leave(self) -> None:
        for connected in list(self.sockets.values()):
            with contextlib.suppress(OSError):
                connected.shutdown(socket.SHUT_RDWR)


LATEST_LEGACY = LEGACY[-1]
