"""Mixed traffic for a long time, on Linux: soak.py SAYSO [--minutes 20] [--cores 0.2] [--database-url URL]

It samples the server's memory, descriptors and children, then kills it with SIGKILL and looks for every
record that was acknowledged. It exits 1 if one is lost, the audit chain is broken, or anything grew.
"""

import argparse
import http.client
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, deque
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

ORG = "/orgs/default/api/v1"
UPSTREAM = str(Path(__file__).resolve().with_name("upstream.py"))
POLICY = {
    "agents": [{"id": "bot", "capabilities": ["file.read"]}],
    "users": [{"id": "maria"}],
    "tuples": ["permission:customer.*#grantee@agent:bot", "mcp_server:s#invoke@agent:bot"],
    "policies": [
        {
            "name": "large",
            "effect": "require_approval",
            "action": "refund",
            "when": "input.amount > 5000",
            "approvers": "user:maria",
        }
    ],
    "limits": [{"name": "rate", "action": "refund", "window": "1m", "calls": 1_000_000}],
    "servers": {"s": {"command": sys.executable, "args": ["-S", UPSTREAM]}},
}
PAGES = ["", "/activity", "/activity/log", "/agents", "/agents/bot", "/policies", "/explorer"]
LIVE_TUPLES = 100
SESSION_ROUNDS = 20
SAMPLE_SECONDS = 5
# From the third quarter of the run to the last, by their medians. Caches fill in the first half.
MOST_GROWTH = {"memoryMiB": 3, "descriptors": 2, "children": 2}


class Server:
    def __init__(self, binary: str, folder: Path, database_url: str | None) -> None:
        self.binary, self.admin = binary, os.urandom(16).hex()
        (folder / "sayso.json").write_text(json.dumps(POLICY))
        self.command = [binary, "serve", "--json", "--log=warn", "--listen=127.0.0.1:0"]
        store = [f"--database-url={database_url}", f"--database-schema=soak_{os.urandom(4).hex()}"]
        self.command += [
            f"--policy={folder}/sayso.json",
            *(store if database_url else [f"--data={folder}/data"]),
        ]
        self.requests = 0
        self.start()

    def start(self) -> None:
        env = {"SAYSO_ADMIN_TOKEN": self.admin}
        self.process = subprocess.Popen(self.command, env=env, stdout=subprocess.PIPE)
        self.url: str = json.loads(self.process.stdout.readline())["url"]
        self.connection = http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=60)

    def kill(self) -> None:
        self.connection.close()
        self.process.kill()
        self.process.wait()

    def send(self, line: str, body: str | None, headers: dict[str, str]) -> tuple[Any, bytes]:
        self.connection.request(*line.split(), body, headers)
        response = self.connection.getresponse()
        answer = response.read()
        assert response.status < 400, f"{line}: {response.status} {answer[:300]!r}"
        self.requests += 1
        return response.headers, answer

    def call(self, token: str, line: str, body: Any = None) -> Any:
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        return json.loads(self.send(line, None if body is None else json.dumps(body), headers)[1])

    def form(self, path: str, **fields: str) -> tuple[Any, bytes]:
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        return self.send(f"POST {path}", urlencode(fields), headers)

    def key(self, subject: str) -> str:
        return self.call(self.admin, "POST /api/v1/tokens", {"subject": subject})["token"]

    def stat(self, pid: int | str) -> list[str]:
        """The fields of proc_pid_stat(5) from the third on. A process that has gone has none."""
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        except OSError:
            return []

    def cpu_seconds(self) -> float:
        return sum(map(int, self.stat(self.process.pid)[11:15])) / os.sysconf("SC_CLK_TCK")

    def sample(self) -> dict[str, float]:
        pid = self.process.pid
        status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
        parents = [self.stat(other)[1:2] for other in os.listdir("/proc") if other.isdigit()]
        return {
            "memoryMiB": sum(int(status[name].split()[0]) for name in ("RssAnon", "VmSwap")) / 1024,
            "descriptors": len(os.listdir(f"/proc/{pid}/fd")),
            "children": parents.count([str(pid)]),
        }


class Traffic:
    """Every round uses new ids, so whatever the server keeps for each would show as growth."""

    def __init__(self, server: Server) -> None:
        self.server, self.bot, self.maria = server, server.key("agent:bot"), server.key("user:maria")
        self.token = ""
        self.session: dict[str, str] = {}
        self.receipts: dict[str, str] = {}
        self.asks: set[str] = set()
        self.events: Counter[str] = Counter()
        self.tuples: deque[str] = deque()
        link = server.call(server.admin, "POST /api/v1/console/links", {})["url"].rpartition("=")[2]
        headers, _ = server.form("/console/sign-in", link=link)
        self.cookie = {"Cookie": headers["Set-Cookie"].split(";")[0]}

    def round(self, number: int) -> None:
        issued = self.access_token()
        token = self.token = issued if number % SESSION_ROUNDS == 0 else self.token
        self.evaluate(token, number)
        self.refund(token, number, 100)
        self.call_tool(number)
        self.write_tuple(number)
        ask = {"action": "file.read", "context": {"id": str(number)}}
        self.asks.add(self.server.call(token, f"POST {ORG}/agents/ask", ask)["audit_id"])
        if number % 4 == 0:
            self.refund(token, number, 9000)
            self.borrow(token, number)
        if number % 10 == 0:
            self.server.send(f"GET /console{PAGES[number // 10 % len(PAGES)]}", None, self.cookie)
            self.server.send("GET /metrics", None, {})
            self.server.connection.close()

    def access_token(self) -> str:
        client = {"client_id": "bot", "client_secret": self.bot}
        _, answer = self.server.form(f"{ORG}/oauth/token", grant_type="client_credentials", **client)
        self.events["token.issued"] += 1
        return json.loads(answer)["access_token"]

    def evaluate(self, token: str, number: int) -> None:
        for kind in ["customer"] * 4 + ["vault"]:
            question = {"subject": {"type": "agent", "id": "bot"}, "action": {"name": "read"}}
            question["resource"] = {"type": kind, "id": str(number)}
            answer = self.server.call(token, "POST /access/v1/evaluation", question)
            assert answer["decision"] == (kind == "customer"), answer

    def refund(self, token: str, number: int, amount: int) -> None:
        call = self.server.call
        request = {"action": "refund", "resource": {"type": "customer", "id": str(number)}}
        request |= {"effects": ["write"], "input": {"amount": amount}, "idempotencyKey": f"{number}/{amount}"}
        action = call(token, "POST /api/v1/actions", request)["action"]["actionId"]
        if amount > 5000:
            call(self.maria, f"POST /api/v1/actions/{action}/approve")
            self.events["action.approved"] += 1
        lease = call(token, f"POST /api/v1/actions/{action}/lease")["leaseId"]
        call(token, f"POST /api/v1/leases/{lease}/consume", {"executor": "soak"})
        receipt = call(token, f"POST /api/v1/leases/{lease}/receipt", {"status": "succeeded"})
        self.receipts[action] = receipt["receiptId"]
        self.events["action.completed"] += 1

    def mcp(self, method: str, message: dict[str, Any]) -> bytes:
        headers = {"Authorization": f"Bearer {self.bot}", "Content-Type": "application/json"}
        headers |= {"Accept": "application/json, text/event-stream"} | self.session
        body = json.dumps({"jsonrpc": "2.0"} | message) if message else None
        headers, answer = self.server.send(f"{method} /mcp/s", body, headers)
        if session := headers["Mcp-Session-Id"]:
            self.session = {"Mcp-Session-Id": session}
        return answer

    def call_tool(self, number: int) -> None:
        if number % SESSION_ROUNDS == 0:
            # Every other client just goes away.
            if number % (2 * SESSION_ROUNDS):
                self.mcp("DELETE", {})
            self.session, about = {}, {"name": "soak", "version": "1"}
            opening = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": about}
            self.mcp("POST", {"id": "open", "method": "initialize", "params": opening})
            self.mcp("POST", {"method": "notifications/initialized"})
        call = {"name": "text_0", "arguments": {"size": 1000}}
        answer = self.mcp("POST", {"id": number, "method": "tools/call", "params": call})
        assert b"brown fox" in answer, answer
        self.events["action.completed"] += 1

    def write_tuple(self, number: int) -> None:
        self.tuples.append(f"doc:d{number}#viewer@user:u{number}")
        old = [self.tuples.popleft()] if len(self.tuples) > LIVE_TUPLES else []
        self.server.call(
            self.server.admin, "POST /api/v1/tuples", {"write": [self.tuples[-1]], "delete": old}
        )

    def borrow(self, token: str, number: int) -> None:
        call, jit = self.server.call, f"POST {ORG}/jit"
        task = call(token, f"{jit}/task", {})["task_id"]
        details = {"type": "file", "actions": ["read"], "identifier": str(number)}
        request = call(token, f"{jit}/request", {"task_id": task, "authorization_details": details})
        lent = call(token, f"{jit}/request/{request['request_id']}/token", {})["access_token"]
        client = {"client_id": "bot", "client_secret": self.bot}
        assert json.loads(self.server.form(f"{ORG}/oauth/introspect", token=lent, **client)[1])["active"]
        call(token, f"{jit}/task/{task}/complete", {})
        self.events.update(["jit.task_created", "jit.token_issued", "jit.task_completed"])

    def losses(self) -> dict[str, int]:
        server, admin = self.server, {"Authorization": f"Bearer {self.server.admin}"}
        _, export = server.send(f"GET {ORG}/admin/audit-logs/export?format=jsonl", None, admin)
        entries = [json.loads(line) for line in export.splitlines()]
        receipts, after = {}, ""
        while after is not None:
            page = server.call(server.admin, f"GET /api/v1/actions?limit=100{after}")
            receipts |= {one["action"]["actionId"]: one.get("receipt", {}) for one in page["data"]}
            after = f"&after={page['next']}" if page.get("next") else None
        stored = {one for one in server.call(server.admin, "GET /api/v1/policy")["tuples"] if "doc:" in one}
        succeeded = sum(receipt.get("status") == "succeeded" for receipt in receipts.values())
        asks = {str(entry["id"]) for entry in entries if entry["eventType"] == "agent.ask_allowed"}
        return {
            "receipts": sum(
                receipts.get(id, {}).get("receiptId") != one for id, one in self.receipts.items()
            ),
            "actions": abs(self.events["action.completed"] - succeeded),
            "asks": len(self.asks - asks),
            "events": (self.events - Counter(entry["eventType"] for entry in entries)).total(),
            "tuples": len(stored ^ set(self.tuples)),
        }


def soak(server: Server, seconds: float, cores: float) -> bool:
    traffic, samples, rounds, start = Traffic(server), [], 0, time.monotonic()
    while (elapsed := time.monotonic() - start) < seconds:
        traffic.round(rounds)
        rounds += 1
        if elapsed >= len(samples) * SAMPLE_SECONDS:
            samples.append(server.sample())
            print(json.dumps({"seconds": round(elapsed), "rounds": rounds} | samples[-1]), file=sys.stderr)
        used = server.cpu_seconds() + time.process_time()
        time.sleep(min(max(0, start + used / cores - time.monotonic()), 5))
    requests = server.requests
    server.kill()
    server.start()
    lost, chain = traffic.losses(), server.call(server.admin, "POST /api/v1/audit/verify", {})
    quarters = [samples[len(samples) * at // 4 : len(samples) * (at + 1) // 4] for at in range(4)]
    medians = {
        name: [round(statistics.median(one[name] for one in quarter), 1) for quarter in quarters]
        for name in MOST_GROWTH
    }
    grew = [name for name, most in MOST_GROWTH.items() if medians[name][3] - medians[name][2] > most]
    report = {"rounds": rounds, "requests": requests, "acknowledged": traffic.events, "lost": lost}
    print(json.dumps(report | {"audit": chain, "byQuarter": medians, "grew": grew}, indent=2))
    return not (grew or chain["broken"] or any(lost.values()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sayso", help="the binary")
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--cores", type=float, default=0.2, help="what server and client use together")
    parser.add_argument("--database-url", help="PostgreSQL in place of SQLite; it leaves a schema there")
    args = parser.parse_args()
    if args.minutes < 1 or args.cores <= 0:
        parser.error("it takes a minute or more, and some of a core")
    with tempfile.TemporaryDirectory() as folder:
        server = Server(args.sayso, Path(folder), args.database_url)
        try:
            sys.exit(0 if soak(server, args.minutes * 60, args.cores) else 1)
        finally:
            server.kill()


if __name__ == "__main__":
    main()
