"""What the benchmarks of sayso's doors share: a server, a lean HTTP client, and reading what a process uses.

They read /proc, and so need Linux.
"""

import json
import os
import resource
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

HERE = Path(__file__).resolve().parent
Process = subprocess.Popen[bytes]


def report(**figures: Any) -> None:
    rounded = {name: round(value, 3) if type(value) is float else value for name, value in figures.items()}
    print(json.dumps(rounded), flush=True)


def ms_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1000


def median_ms(work: Callable[[], object], samples: int) -> float:
    return statistics.median(ms_of(work) for _ in range(samples))


@contextmanager
def running(command: list[str], env: dict[str, str]) -> Iterator[Process]:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=env, bufsize=1 << 16, **pipes) as process:
        try:
            yield process
        finally:
            process.terminate()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def await_port(port: int) -> None:
    for _ in range(300):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    sys.exit(f"nothing listens on port {port}")


class Connection:
    """HTTP/1.1 with as little work as it takes, so that the client's own time hides no difference."""

    def __init__(self, port: int, headers: dict[str, str]) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=60)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.reader = self.socket.makefile("rb")
        self.headers = {"Host": f"127.0.0.1:{port}", "Content-Type": "application/json"} | headers
        self.status = 0
        self.replied: dict[bytes, bytes] = {}

    def send(self, method: str, path: str, body: bytes = b"") -> None:
        lines = "".join([f"{name}: {value}\r\n" for name, value in self.headers.items()])
        head = f"{method} {path} HTTP/1.1\r\n{lines}Content-Length: {len(body)}\r\n\r\n"
        self.socket.sendall(head.encode() + body)

    def read_head(self) -> None:
        self.status, self.replied = int(self.reader.readline()[9:12]), {}
        while len(line := self.reader.readline()) > 2:
            name, _, value = line.partition(b":")
            self.replied.setdefault(name.lower(), value.strip())

    def read_chunk(self) -> bytes:
        return self.reader.read(int(self.reader.readline(), 16) + 2)[:-2]

    def read_reply(self) -> bytes:
        self.read_head()
        if b"transfer-encoding" in self.replied:
            return b"".join(iter(self.read_chunk, b""))
        return self.reader.read(int(self.replied.get(b"content-length", 0)))

    def fetch(self, method: str, path: str, body: bytes = b"") -> bytes:
        self.send(method, path, body)
        reply = self.read_reply()
        assert self.status < 400, (path, self.status, reply[:300])
        return reply

    def api(self, path: str, body: object = None) -> Any:
        sent = ("GET", b"") if body is None else ("POST", json.dumps(body).encode())
        return json.loads(self.fetch(sent[0], f"/api/v1/{path}", sent[1]))

    def close(self) -> None:
        self.reader.close()
        self.socket.close()


class Server:
    """`sayso serve` at its defaults, on a new data folder. It stops with the stack."""

    def __init__(self, stack: ExitStack, sayso: str, policy: dict[str, Any]) -> None:
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        self.stack, self.sayso, self.port = stack, sayso, free_port()
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (self.folder / "sayso.json").write_text(json.dumps(policy))
        place = [f"--policy={self.folder}/sayso.json", f"--data={self.folder}/data"]
        self.process = self.run([sayso, "serve", "--json", f"--listen=127.0.0.1:{self.port}", *place])
        self.admin_token = json.loads(self.process.stdout.readline())["adminToken"]

    def environment(self, token: str) -> dict[str, str]:
        url = f"http://127.0.0.1:{self.port}"
        return {"PATH": os.environ["PATH"], "SAYSO_URL": url, "SAYSO_TOKEN": token}

    def run(self, command: list[str], token: str = "") -> Process:
        return self.stack.enter_context(running(command, self.environment(token)))

    def connect(self, token: str | None = None) -> Connection:
        return Connection(self.port, {"Authorization": f"Bearer {token or self.admin_token}"})

    def tokens(self, subjects: list[str]) -> list[str]:
        admin = self.connect()
        return [admin.api("tokens", {"subject": subject})["token"] for subject in subjects]

    def sign_in(self, user: str | None = None) -> Connection:
        """A browser in the console."""
        link = urlsplit(self.connect().api("console/links", {"user": user})["url"])
        (secret,) = parse_qs(link.query)["link"]
        browser = Connection(self.port, {"Content-Type": "application/x-www-form-urlencoded"})
        browser.fetch("POST", "/console/sign-in", f"link={secret}".encode())
        browser.headers["Cookie"] = browser.replied[b"set-cookie"].decode().split(";")[0]
        return browser


def cpu_ms(processes: list[Process]) -> float:
    """Of the threads that they have now, and without their children."""
    threads = (thread for one in processes for thread in Path(f"/proc/{one.pid}/task").iterdir())
    total = 0
    for thread in threads:
        try:
            total += int((thread / "schedstat").read_text().split()[0])
        except OSError:
            continue
    return total / 1e6


def busy_percent(processes: list[Process], seconds: float) -> float:
    """Of one core."""
    before = cpu_ms(processes)
    time.sleep(seconds)
    return max(0.0, cpu_ms(processes) - before) / seconds / 10


def memory_mib(processes: list[Process]) -> float:
    """Pages that several processes share are divided among them."""
    texts = (Path(f"/proc/{one.pid}/smaps_rollup").read_text() for one in processes)
    return sum(int(text.split("Pss:")[1].split()[0]) for text in texts) / 1024


def descriptors(processes: list[Process]) -> int:
    return sum(len(os.listdir(f"/proc/{one.pid}/fd")) for one in processes)


def children(processes: list[Process]) -> int:
    lists = (found for one in processes for found in Path(f"/proc/{one.pid}/task").glob("*/children"))
    return sum(len(found.read_text().split()) for found in lists)
