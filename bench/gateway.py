"""The time that a gateway adds to an allowed call, receipt included: gateway.py SAYSO [MCP_PROXY]

One client makes calls one after another, in rounds that take turns between the ways to the server.
"""

import http.client
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from upstream import text_result

UPSTREAM = [sys.executable, str(Path(__file__).resolve().with_name("upstream.py"))]
SIZES = {1_000: 400, 1_000_000: 30}
ROUNDS = 5

Send = Callable[[bytes, bool], bytes]


@contextmanager
def running(command: list[str], env: dict[str, str]) -> Iterator[subprocess.Popen[bytes]]:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=env, bufsize=1 << 20, **pipes) as process:
        try:
            yield process
        finally:
            process.terminate()


def over_stdio(process: subprocess.Popen[bytes]) -> Send:
    def send(message: bytes, is_answered: bool) -> bytes:
        process.stdin.write(message + b"\n")
        process.stdin.flush()
        return process.stdout.readline() if is_answered else b""

    return send


def over_http(port: int, path: str, token: str) -> Send:
    connection = http.client.HTTPConnection("127.0.0.1", port)
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    headers["Authorization"] = f"Bearer {token}"

    def send(message: bytes, _: bool) -> bytes:
        connection.request("POST", path, message, headers)
        response = connection.getresponse()
        if session := response.getheader("Mcp-Session-Id"):
            headers.update({"Mcp-Session-Id": session, "MCP-Protocol-Version": "2025-06-18"})
        return response.read()

    return send


def request(number: int, method: str, params: dict) -> bytes:
    return json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}).encode()


def opened(send: Send) -> Send:
    about = {"name": "bench", "version": "1"}
    send(
        request(0, "initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": about}),
        True,
    )
    send(b'{"jsonrpc":"2.0","method":"notifications/initialized"}', False)
    return send


def timed(send: Send, size: int, numbers: range) -> list[float]:
    times, expected = [], json.loads(text_result(size))
    for number in numbers:
        call = request(number, "tools/call", {"name": "text", "arguments": {"size": size}})
        start = time.perf_counter()
        answer = send(call, True)
        times.append((time.perf_counter() - start) * 1000)
        assert json.loads(answer[answer.index(b"{") :])["result"] == expected, answer[:300]
    return times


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


def ways(stack: ExitStack, sayso: str, peer: str | None) -> dict[str, Send]:
    folder, port = Path(stack.enter_context(tempfile.TemporaryDirectory())), free_port()
    server = {"command": UPSTREAM[0], "args": UPSTREAM[1:]}
    policy = {"agents": [{"id": "a"}], "tuples": ["mcp_server:s#invoke@agent:a"], "servers": {"s": server}}
    (folder / "sayso.json").write_text(json.dumps(policy))
    env = {"PATH": os.environ["PATH"], "SAYSO_URL": f"http://127.0.0.1:{port}"}

    def run(*command: str) -> subprocess.Popen[bytes]:
        return stack.enter_context(running(list(command), env))

    serve = run(
        sayso,
        "serve",
        "--json",
        f"--policy={folder}/sayso.json",
        f"--data={folder}/data",
        f"--listen=127.0.0.1:{port}",
    )
    env["SAYSO_TOKEN"] = json.loads(serve.stdout.readline())["adminToken"]
    env["SAYSO_TOKEN"] = token = subprocess.check_output(
        [sayso, "token", "create", "agent:a"], env=env, text=True
    ).strip()
    found = {
        "direct": over_stdio(run(*UPSTREAM)),
        "beside the client": over_stdio(run(sayso, "gateway", "--server", "s", "--", *UPSTREAM)),
        "on the server": over_http(port, "/mcp/s", token),
        "on the server, through the bridge": over_stdio(run(sayso, "gateway", "--server", "s")),
    }
    if peer:
        port = free_port()
        run(peer, "--host", "127.0.0.1", "--port", str(port), "--server", "stream", "--", *UPSTREAM)
        await_port(port)
        found["mcp-proxy"] = over_http(port, "/mcp", "none")
    return {name: opened(send) for name, send in found.items()}


def main(sayso: str, peer: str | None = None) -> None:
    with ExitStack() as stack:
        senders, number = ways(stack, sayso, peer), 1
        for size, calls in SIZES.items():
            times: dict[str, list[float]] = {name: [] for name in senders}
            # The first two rounds warm up.
            for turn in range(-2, ROUNDS):
                for name, send in senders.items():
                    taken = timed(send, size, range(number, number := number + calls))
                    times[name] += taken if turn >= 0 else []
            direct = statistics.median(times["direct"])
            for name, taken in times.items():
                median, slow = statistics.median(taken), statistics.quantiles(taken, n=100)[-1]
                figures = {"medianMs": median, "addedMs": median - direct, "p99Ms": slow}
                print(
                    json.dumps(
                        {"way": name, "bytes": size} | {key: round(ms, 3) for key, ms in figures.items()}
                    )
                )


if __name__ == "__main__":
    main(*sys.argv[1:])
