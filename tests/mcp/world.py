"""A `sayso serve` of the test's own on loopback, the shop behind it, and the ways to reach that."""

import json
import os
import secrets
import subprocess
import sys
from collections.abc import Sequence
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import pytest
from shop import Shop
from wire import MODERN, PATIENCE, Json, Listener

from clients import LATEST_LEGACY, Client, Http, Stdio

SERVERS = Path(__file__).parent / "servers"
EVERY_TOOL = "mcp_server:shop#invoke@agent:bot"
ASK_FOR_REFUNDS = {"name": "refunds", "effect": "require_approval", "resource": "shop/refund"}

# `local` is `sayso gateway` over stdio, `hosted` is `/mcp/NAME`, and `bridge` is stdio to that.
everywhere = pytest.mark.parametrize("place", ["local", "hosted", "bridge"])
in_both_places = pytest.mark.parametrize("place", ["local", "hosted"])
in_both_eras = pytest.mark.parametrize("version", [LATEST_LEGACY, MODERN])


def python(script: str, *arguments: str | Path) -> list[str]:
    """The command line of one of `servers` that needs no package."""
    return [sys.executable, "-BS", str(SERVERS / script), *map(str, arguments)]


def is_running(pid: int) -> bool:
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True, check=False)
    return state.stdout.strip()[:1] not in ("", "Z")


class World:
    """Has the agents `bot` and `other`, the user `maria`, and the server `shop`, which holds no call."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.admin = folder, secrets.token_hex(16)
        self.processes: list[subprocess.Popen[bytes]] = []
        self.clients: list[Client] = []
        self.listeners: list[Listener] = []
        self.tokens: dict[str, str] = {}
        self.script()
        (folder / "received").touch()
        (folder / "pids").touch()

    def start(
        self,
        *policies: Json,
        grants: Sequence[str] = (EVERY_TOOL,),
        over_http: bool = False,
        shop: Json | None = None,
        servers: Json | None = None,
        **more: Any,
    ) -> None:
        """`shop` is put over its entry in `servers`, and `more` over the policy file."""
        command, *args = python("shop.py", self.folder)
        entry: Json = {"command": command, "args": args}
        if over_http:
            self.shop = Shop(self.folder)
            entry = {"url": self.host(self.shop.serve_http())}
        self.rules = {
            "agents": [{"id": "bot", "capabilities": ["delegate.on_behalf"]}, {"id": "other"}],
            "users": [{"id": "maria"}],
            "policies": policies,
            "servers": {"shop": entry | {"hold": 0} | (shop or {})} | (servers or {}),
        } | more
        (self.folder / "sayso.json").write_text(json.dumps(self.rules))
        self.serve("127.0.0.1:0")
        self.grant(*grants)

    def serve(self, address: str) -> None:
        command = ["serve", "--json", "--listen", address, "--policy", "sayso.json", "--data", "data"]
        self.server = self.spawn(command, {"SAYSO_ADMIN_TOKEN": self.admin, "SHOP_KEY": "the shop's key"})
        self.url = self._announced(self.server)

    def host(self, listener: Listener) -> str:
        self.listeners.append(listener)
        return listener.url

    def spawn(self, arguments: list[str], env: dict[str, str]) -> "subprocess.Popen[bytes]":
        with open(self.folder / "log", "a") as log:
            process = subprocess.Popen(
                [os.environ["SAYSO_BIN"], *arguments],
                env={"PATH": os.environ["PATH"], "HOME": str(self.folder)} | env,
                cwd=self.folder,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
            )
        self.processes.append(process)
        return process

    def _announced(self, process: "subprocess.Popen[bytes]") -> str:
        line = process.stdout and process.stdout.readline()
        assert line, self.log()
        return json.loads(line)["url"]

    def stop(self) -> None:
        for client in self.clients:
            client.leave()
        for process in reversed(self.processes):
            process.terminate()
            try:
                process.wait(PATIENCE / 2)
            finally:
                process.kill()
        for listener in self.listeners:
            listener.shutdown()
            listener.socket.close()
        assert "panicked" not in self.log()

    def log(self) -> str:
        return (self.folder / "log").read_text()

    def api(self, method: str, path: str, body: Any = None, subject: str | None = None) -> Any:
        """The answer to a request that must succeed. It is the admin's, unless a subject is given."""
        token = self.token(subject) if subject else self.admin
        connection = HTTPConnection(self.url.removeprefix("http://"), timeout=PATIENCE)
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        connection.request(method, f"/api/v1/{path}", None if body is None else json.dumps(body), headers)
        response = connection.getresponse()
        answer = json.load(response)
        connection.close()
        assert response.status < 300, answer
        return answer

    def run(self, *arguments: str, subject: str | None = None) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [os.environ["SAYSO_BIN"], *arguments],
            env={"SAYSO_URL": self.url, "SAYSO_TOKEN": self.token(subject) if subject else self.admin},
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
            text=True,
            timeout=PATIENCE,
        )

    def cli(self, *arguments: str) -> str:
        """What an admin's command that must succeed prints."""
        done = self.run(*arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def token(self, subject: str) -> str:
        if subject not in self.tokens:
            self.tokens[subject] = self.api("POST", "tokens", {"subject": subject})["token"]
        return self.tokens[subject]

    def grant(self, *tuples: str) -> None:
        if tuples:
            self.api("POST", "tuples", {"write": tuples})

    def revoke(self, *tuples: str) -> None:
        self.api("POST", "tuples", {"delete": tuples})

    def waiting(self) -> list[str]:
        """The actions that wait for a person."""
        return [card["actionId"] for card in self.api("GET", "approvals")["data"]]

    def approve(self, action: str) -> None:
        self.api("POST", f"actions/{action}/approve", {})

    def action(self, action: str) -> Json:
        return self.api("GET", f"actions/{action}")

    def actions(self) -> list[Json]:
        """Newest first."""
        return self.api("GET", "actions")["data"]

    def statuses(self) -> list[str]:
        return sorted(action["status"] for action in self.actions())

    def environment(self, agent: str = "bot") -> dict[str, str]:
        return {"SAYSO_URL": self.url, "SAYSO_TOKEN": self.token(f"agent:{agent}")}

    def gateway(self, place: str, server: str = "shop", flags: Sequence[str] = ()) -> list[str]:
        """The arguments of `sayso` that put a gateway in front of an entry of `servers`."""
        entry = self.rules["servers"][server]
        upstream = ["--url", entry["url"]] if "url" in entry else ["--", entry["command"], *entry["args"]]
        return ["gateway", "--server", server, *flags, *([] if place == "bridge" else upstream)]

    def listen(self, server: str = "shop", flags: Sequence[str] = ()) -> str:
        """The URL of a new `sayso gateway --listen`."""
        arguments = self.gateway("local", server, ["--json", "--listen", "127.0.0.1:0", *flags])
        return self._announced(self.spawn(arguments, self.environment()))

    def http(
        self,
        version: str = LATEST_LEGACY,
        *,
        agent: str = "bot",
        server: str = "shop",
        capabilities: Json | None = None,
        headers: dict[str, str] | None = None,
        url: str | None = None,
        opened: bool = True,
    ) -> Http:
        headers = {"Authorization": f"Bearer {self.token(f'agent:{agent}')}"} | (headers or {})
        client = Http(url or f"{self.url}/mcp/{server}", headers, version, capabilities or {})
        self.clients.append(client)
        if opened:
            client.open()
        return client

    def stdio(
        self,
        place: str = "local",
        version: str = LATEST_LEGACY,
        *,
        agent: str = "bot",
        capabilities: Json | None = None,
        flags: Sequence[str] = (),
        env: dict[str, str] | None = None,
    ) -> Stdio:
        process = self.spawn(self.gateway(place, flags=flags), self.environment(agent) | (env or {}))
        client = Stdio(process, version, capabilities or {})
        self.clients.append(client)
        client.open()
        return client

    def connect(self, place: str, version: str = LATEST_LEGACY, **options: Any) -> Client:
        return self.http(version, **options) if place == "hosted" else self.stdio(place, version, **options)

    def script(self, **script: Any) -> None:
        (self.folder / "script.new").write_text(json.dumps(script))
        (self.folder / "script.new").replace(self.folder / "script.json")

    def release(self) -> None:
        """Lets the shop's slow calls and tasks finish."""
        (self.folder / "release").touch()

    def received(self, method: str | None = None) -> list[Json]:
        """What the shop has been sent: each one's `line` and `headers`, and the members of its message."""
        lines = (self.folder / "received").read_text().split("\n")[:-1]
        entries = [entry | json.loads(entry["line"]) for entry in map(json.loads, lines)]
        return [entry for entry in entries if method in (None, entry.get("method"))]

    def runs(self) -> list[str]:
        """The tools that the shop has run, in order."""
        return [call["params"]["name"] for call in self.received("tools/call")]

    def children(self) -> list[int]:
        """The shop's processes that still run."""
        return [pid for pid in map(int, (self.folder / "pids").read_text().split()) if is_running(pid)]
