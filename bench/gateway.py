"""The time that a gateway adds to an allowed call, receipt included: gateway.py SAYSO [PACKAGES]

PACKAGES is where bench/package.json is installed. With it, the bridge mcp-proxy is timed too, and every
way again with the official TypeScript client. One client makes calls one after another, in rounds that
take turns between the ways to the server.
"""

import json
import statistics
import subprocess
import sys
from contextlib import ExitStack
from typing import Any

from mcp_client import OverHttp, OverStdio, Session, upstream
from rig import HERE, Server, await_port, free_port, report
from upstream import text, text_result, tool_list

ROUNDS = 4
# Node takes some thousands of calls to reach its speed.
WARM_UP_CALLS = 3000

# A command, or a port and a path.
Way = list[str] | tuple[int, str]
# A method, its params, its result, and how often a round asks.
Work = tuple[str, dict[str, Any], bytes, int]


def call(size: int, times: int, **arguments: Any) -> Work:
    return "tools/call", {"name": "text_0", "arguments": {"size": size} | arguments}, text_result(size), times


def rows(count: int) -> list[dict[str, Any]]:
    return [
        {"id": at, "name": f"Customer {at}", "balance": at / 4, "tags": ["a", "b"]} for at in range(count)
    ]


SMALL = call(1000, 300)
# By the number of tools that the server has.
WORK: dict[int, dict[str, Work]] = {
    100: {
        "a result of 1 kB": SMALL,
        "a result of 1 MB": call(1_000_000, 10),
        "an argument of 100 kB": call(1000, 20, field_0=text(100_000)),
        "an argument of 1 MB": call(1000, 5, field_0=text(1_000_000)),
        "an argument of 1,000 rows": call(1000, 10, rows=rows(1000)),
        "an argument of 10,000 rows": call(1000, 3, rows=rows(10_000)),
        "a list of 100 tools": ("tools/list", {}, tool_list(100), 20),
    },
    1000: {"a list of 1,000 tools": ("tools/list", {}, tool_list(1000), 5)},
}


def ways(server: Server, tools: int, packages: str | None) -> dict[str, Way]:
    gateway = [server.sayso, "gateway", "--server", "s"]
    found: dict[str, Way] = {
        "direct": upstream(tools),
        "beside the client": [*gateway, "--", *upstream(tools)],
        "on the server": (server.port, "/mcp/s"),
        "on the server, through the bridge": gateway,
    }
    if packages:
        port, peer = free_port(), f"{packages}/node_modules/.bin/mcp-proxy"
        server.run([peer, "--host=127.0.0.1", f"--port={port}", "--server=stream", "--", *upstream(tools)])
        await_port(port)
        found["mcp-proxy"] = (port, "/mcp")
    return found


def timed(session: Session, work: Work) -> list[float]:
    method, params, result, count = work
    times, expected = [], json.loads(result)
    for _ in range(count):
        taken, answer = session.ask(method, params)
        assert answer == expected, str(answer)[:300]
        times.append(taken)
    return times


def compare(client: str, work: str, times: dict[str, list[float]]) -> None:
    direct = statistics.median(times["direct"])
    for way, taken in times.items():
        median, slow = statistics.median(taken), sorted(taken)[len(taken) * 99 // 100]
        report(client=client, work=work, way=way, medianMs=median, addedMs=median - direct, p99Ms=slow)


def with_lean_client(server: Server, token: str, found: dict[str, Way], works: dict[str, Work]) -> None:
    sessions = {
        name: OverStdio(server.run(way, token)) if isinstance(way, list) else OverHttp(*way, token)
        for name, way in found.items()
    }
    for name, work in works.items():
        times: dict[str, list[float]] = {way: [] for way in sessions}
        for turn in range(-WARM_UP_CALLS // work[3] if work is SMALL else -1, ROUNDS):
            for way, session in sessions.items():
                taken = timed(session, work)
                times[way] += taken if turn >= 0 else []
        compare("lean", name, times)


def with_official_client(server: Server, token: str, found: dict[str, Way], packages: str) -> None:
    _, params, result, calls = SMALL
    plan = {"ways": found, "params": params, "result": json.loads(result), "calls": calls}
    plan |= {"warmUps": WARM_UP_CALLS // calls, "rounds": ROUNDS}
    command = ["node", str(HERE / "gateway.mjs"), packages, json.dumps(plan)]
    times = json.loads(subprocess.check_output(command, env=server.environment(token)))
    compare("official", "a result of 1 kB", times)


def main(sayso: str, packages: str | None = None) -> None:
    for tools, works in WORK.items():
        command, *args = upstream(tools)
        policy = {"agents": [{"id": "a"}], "tuples": ["mcp_server:s#invoke@agent:a"]}
        with ExitStack() as stack:
            server = Server(stack, sayso, policy | {"servers": {"s": {"command": command, "args": args}}})
            (token,) = server.tokens(["agent:a"])
            found = ways(server, tools, packages)
            if packages and SMALL in works.values():
                with_official_client(server, token, found, packages)
            with_lean_client(server, token, found, works)


if __name__ == "__main__":
    main(*sys.argv[1:])
