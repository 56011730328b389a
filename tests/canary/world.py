"""A server that logs at debug, and one loopback peer for its notices, events and HTTP upstreams."""

import base64
import http.client
import json
import os
import secrets
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

import upstream

ORG = "/orgs/default/api/v1"
PATIENCE = 60
PROGRAM = [sys.executable, upstream.__file__]
# Each kind of secret has a word of its own, so that a failure says which got out.
TOKEN, INPUT, DETAIL, CREDENTIAL, HOOK = (
    f"canary{kind}4471" for kind in ("token", "input", "detail", "credential", "hook")
)
SIGNING = base64.b64encode(secrets.token_bytes(33)).decode()
FAULTS = ["401", "404", "500", "307", "garbage", "cut"]


class Peer(BaseHTTPRequestHandler):
    server: Any

    def do_POST(self) -> None:
        body, part = self.rfile.read(int(self.headers["Content-Length"])), self.path.split("/")[1]
        echo = f"{self.path} {self.headers} ".encode() + body
        if part in ("v1", "hook", "slack"):
            self.server.received[part].append(body)
            return self.reply(200, b"")
        if part == "broken":
            return self.reply(500, echo)
        message, fault = json.loads(body), self.path.split("/")[2].split("?")[0]
        if "id" not in message:
            return self.reply(202, b"")
        if fault == "none" or (part == "late" and message["method"] != "tools/call"):
            return self.reply(200, json.dumps(upstream.answer(message, CREDENTIAL)).encode())
        if fault != "cut":
            self.reply(200 if fault == "garbage" else int(fault), echo)

    def reply(self, status: int, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Location", self.path)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    text: str

    def json(self) -> Any:
        assert self.status < 300, self.text
        return json.loads(self.text)


def policy(peer: str) -> dict[str, Any]:
    mapped = {"pay": {"effects": ["transfer"], "spend": {"amountMinor": "input.amount", "currency": "'USD'"}}}
    program = {"command": PROGRAM[0], "args": [PROGRAM[1], "--log"], "env": {"API_KEY": "${KEY}"}}
    servers = {"program": program | {"tools": mapped, "hold": "0s"}}
    servers["missing"] = {"command": "./missing-${KEY}", "args": ["${KEY}"]}
    paths = ["early/none"] + [f"{when}/{fault}" for when in ("early", "late") for fault in FAULTS]
    for path in paths:
        servers[path.replace("/", "-")] = {"url": f"{peer}/{path}?key=${{KEY}}", "headers": {"Key": "${KEY}"}}
    servers["no-tls"] = {"url": peer.replace("http://", "https://me:${KEY}@") + "/${KEY}"}
    asks = {"effect": "require_approval", "approvers": "user:maria"}
    return {
        "agents": [{"id": "bot", "capabilities": ["file.read", "delegate.on_behalf"]}],
        "users": [{"id": "maria"}],
        "tuples": ["permission:customer.*#grantee@agent:bot"]
        + [f"mcp_server:{name}#invoke@agent:bot" for name in servers],
        "policies": [
            {"name": "large", "action": "refund", "when": "int(input.amount) > 5000"} | asks,
            {"name": "held", "resource": "*/held"} | asks,
            {"name": "keyed", "effect": "deny", "action": "delete", "when": "{'a': true}[input.amount]"},
        ],
        "servers": servers,
        "settings": {"authz": {"audit_allow_decisions": True}},
        "notices": [
            {"name": "hook", "webhook": "${HOOK}", "secret": "${SIGNING}"},
            {"name": "broken", "webhook": "${BROKEN}", "secret": "${SIGNING}"},
            {"name": "slack", "slack": "${SLACK}"},
        ],
    }


class World:
    def __init__(self, folder: Path, store: list[str]) -> None:
        self.folder, self.store, self.admin = folder, store, secrets.token_hex(16)
        self.peer: Any = ThreadingHTTPServer(("127.0.0.1", 0), Peer)
        self.peer.received = {"v1": [], "hook": [], "slack": []}
        threading.Thread(target=self.peer.serve_forever, daemon=True).start()
        self.peer_url = peer = f"http://127.0.0.1:{self.peer.server_port}"
        self.policy = policy(peer)
        (folder / "sayso.json").write_text(json.dumps(self.policy))
        env = {name: f"{peer}/{name.lower()}/{HOOK}" for name in ("HOOK", "BROKEN", "SLACK")}
        env |= {"SAYSO_ADMIN_TOKEN": self.admin, "KEY": CREDENTIAL, "SIGNING": f"whsec_{SIGNING}"}
        command = [os.environ["SAYSO_BIN"], "serve", "--json", "--log=debug", "--listen=127.0.0.1:0"]
        with open(folder / "log", "w") as log:
            self.process = subprocess.Popen(
                [*command, "--policy=sayso.json", "--notice-network=127.0.0.1", *store],
                env=env | {"OTEL_EXPORTER_OTLP_ENDPOINT": peer},
                cwd=folder,
                stdout=subprocess.PIPE,
                stderr=log,
                umask=0,
            )
        started = self.process.stdout.readline()
        assert started, (folder / "log").read_text()
        self.url: str = json.loads(started)["url"]
        # Every refusal, and what commands wrote to standard error.
        self.errors: list[str] = []
        self.credentials = [self.admin]
        self.bot, self.maria = self.key("agent:bot"), self.key("user:maria")
        link = self.call(self.admin, "POST /api/v1/console/links", {}).json()["url"].rpartition("=")[2]
        self.cookie = self.form("/console/sign-in", {"link": link}).headers["Set-Cookie"].split(";")[0]
        self.credentials += [link, self.cookie.partition("=")[2]]

    def stop(self) -> None:
        self.process.terminate()
        self.process.communicate(timeout=PATIENCE)
        self.peer.shutdown()

    def send(self, line: str, headers: dict[str, str], body: str | None = None) -> Reply:
        connection = http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=PATIENCE)
        connection.request(*line.split(), body, headers)
        response = connection.getresponse()
        reply = Reply(response.status, response.headers, response.read().decode())
        connection.close()
        if reply.status >= 400:
            self.errors.append(f"{reply.headers}{reply.text}")
        return reply

    def call(self, token: str, line: str, body: Any = None, headers: dict[str, str] | None = None) -> Reply:
        usual = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        return self.send(line, usual | (headers or {}), None if body is None else json.dumps(body))

    def form(self, path: str, fields: dict[str, str], headers: dict[str, str] | None = None) -> Reply:
        usual = {"Content-Type": "application/x-www-form-urlencoded"}
        return self.send(f"POST {path}", usual | (headers or {}), urlencode(fields))

    def key(self, subject: str, **more: Any) -> str:
        made = self.call(self.admin, "POST /api/v1/tokens", {"subject": subject} | more).json()["token"]
        self.credentials.append(made)
        return made

    def start(self, *words: str, token: str | None = None, **streams: Any) -> subprocess.Popen[str]:
        env = {"SAYSO_URL": self.url, "SAYSO_TOKEN": token or self.admin, "KEY": CREDENTIAL}
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | streams
        command = [os.environ["SAYSO_BIN"], *words]
        return subprocess.Popen(command, env=env, cwd=self.folder, text=True, umask=0, **streams)

    def run(self, *words: str, token: str | None = None) -> str:
        printed, complaint = self.start(*words, token=token).communicate(timeout=PATIENCE)
        self.errors.append(complaint)
        return printed

    def await_notices(self, action: str) -> None:
        def has(part: str) -> bool:
            return any(action.encode() in body for body in self.peer.received[part])

        eventually(lambda: has("hook") and has("slack") and has("v1"))

    def outlets(self) -> dict[str, str]:
        """All that must hold no secret of any kind."""
        export, cookie = f"GET {ORG}/admin/audit-logs/export?format=", {"Cookie": self.cookie}
        replies = {form: self.call(self.admin, export + form) for form in ("csv", "jsonl")}
        replies |= {path: self.send(f"GET {path}", {}) for path in ("/metrics", "/readyz")}
        pages = ["activity", "activity/log", "agents", "policies", "servers"]
        replies |= {page: self.send(f"GET /console/{page}", cookie) for page in pages}
        assert all(reply.status == 200 for reply in replies.values())
        found = {name: reply.text for name, reply in replies.items()}
        found |= {part: b"\n".join(all).decode(errors="replace") for part, all in self.peer.received.items()}
        found |= {"export": self.run("export"), "tokens": self.run("token", "list", "--json")}
        return found | {"log": (self.folder / "log").read_text(), "errors": "\n".join(self.errors)}

    def assert_nothing_leaked(self) -> None:
        leaks = [
            f"{name}: {text[max(0, text.find(secret) - 200) :][:300]}"
            for name, text in self.outlets().items()
            for secret in [TOKEN, INPUT, DETAIL, CREDENTIAL, HOOK, SIGNING, *self.credentials]
            if secret in text
        ]
        self.errors.clear()
        assert not leaks, "\n\n".join(leaks)


def eventually(holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not holds():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
