"""A lean MCP client, over stdio or HTTP."""

import itertools
import json
import sys
import time
from abc import ABC, abstractmethod
from typing import Any

from rig import HERE, Connection, Process

VERSION = "2025-06-18"


def upstream(tools: int) -> list[str]:
    return [sys.executable, str(HERE / "upstream.py"), str(tools)]


class Session(ABC):
    def __init__(self) -> None:
        self.numbers = itertools.count()
        about = {"name": "bench", "version": "1"}
        self.ask("initialize", {"protocolVersion": VERSION, "capabilities": {}, "clientInfo": about})
        self.tell(b'{"jsonrpc":"2.0","method":"notifications/initialized"}')

    def ask(self, method: str, params: dict[str, Any]) -> tuple[float, Any]:
        """The milliseconds from sending a request's bytes to having its answer's, and the result."""
        request = {"jsonrpc": "2.0", "id": next(self.numbers), "method": method, "params": params}
        message = json.dumps(request).encode()
        start = time.perf_counter()
        answer = self.exchange(message)
        taken = (time.perf_counter() - start) * 1000
        self.finish()
        answered = json.loads(answer[answer.index(b"{") :])
        assert "result" in answered, answered
        return taken, answered["result"]

    @abstractmethod
    def exchange(self, message: bytes) -> bytes: ...

    @abstractmethod
    def finish(self) -> None:
        """Reads what is left after an answer, which a client need not wait for."""

    @abstractmethod
    def tell(self, message: bytes) -> None: ...

    @abstractmethod
    def notification(self) -> bytes: ...


class OverStdio(Session):
    def __init__(self, process: Process) -> None:
        self.process = process
        super().__init__()

    def exchange(self, message: bytes) -> bytes:
        self.tell(message)
        return self.process.stdout.readline()

    def finish(self) -> None:
        pass

    def tell(self, message: bytes) -> None:
        self.process.stdin.write(message + b"\n")
        self.process.stdin.flush()

    def notification(self) -> bytes:
        return self.process.stdout.readline()


class OverHttp(Session):
    """It keeps a stream open for notifications, as the official clients do."""

    def __init__(self, port: int, path: str, token: str) -> None:
        headers = {"Authorization": f"Bearer {token}", "Accept": "application/json, text/event-stream"}
        self.http, self.path = Connection(port, headers), path
        super().__init__()
        self.stream = Connection(port, self.http.headers)
        self.stream.send("GET", path)
        self.stream.read_head()
        assert self.stream.status == 200

    def exchange(self, message: bytes) -> bytes:
        self.http.send("POST", self.path, message)
        self.http.read_head()
        if length := self.http.replied.get(b"content-length"):
            return self.http.reader.read(int(length))
        answer = b""
        while not (answer.endswith((b"\n\n", b"}")) and b"{" in answer):
            answer += self.http.read_chunk()
        return answer

    def finish(self) -> None:
        while b"content-length" not in self.http.replied and self.http.read_chunk():
            pass
        if session := self.http.replied.get(b"mcp-session-id"):
            self.http.headers |= {"Mcp-Session-Id": session.decode(), "MCP-Protocol-Version": VERSION}

    def tell(self, message: bytes) -> None:
        self.http.fetch("POST", self.path, message)

    def notification(self) -> bytes:
        return next(chunk for chunk in iter(self.stream.read_chunk, b"") if b"{" in chunk)
