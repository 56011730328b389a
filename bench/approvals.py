"""Many requests that wait for a person, and those who wait on them: approvals.py SAYSO [COUNT...]

Maria may decide all but ten of the requests. Omar may decide those ten, which came last.
"""

import json
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from typing import Any

from rig import Connection, Server, busy_percent, cpu_ms, median_ms, memory_mib, ms_of, report

AGENTS = 20
RARE = 10
# A server takes 10,000 connections.
MOST_WAITERS = 9500
GRANT = "permission:invoice.*#grantee@agent:*"
POLICY = {
    "agents": [{"id": f"a{at}"} for at in range(AGENTS)],
    "users": [{"id": "maria"}, {"id": "omar"}],
    "policies": [
        {"name": action, "effect": "require_approval", "action": action, "approvers": f"user:{user}"}
        | {"when": "input.amount > 50", "summary": "'To ' + input.to"}
        for action, user in [("pay", "maria"), ("void", "omar")]
    ],
}


def request(agent: Connection, action: str, number: int) -> str:
    body = {"action": action, "resource": {"type": "invoice", "id": f"inv-{number}"}, "effects": ["write"]}
    state = agent.api("actions", body | {"input": {"to": "billing@example.com", "amount": 100 + number}})
    assert state["status"] == "pending"
    return state["action"]["actionId"]


def time_lists(server: Server, user: str, token: str, waiting: int) -> dict[str, Any]:
    api, browser = server.connect(token), server.sign_in(user)
    command, env = [server.sayso, "approvals", "list", "--json"], server.environment(token)
    assert len(api.api("approvals")["data"]) == min(waiting, 100)
    assert len(json.loads(subprocess.check_output(command, env=env))["data"]) == waiting
    assert len(json.loads(browser.fetch("GET", "/console/waiting"))["ids"]) == min(waiting, 25)
    return {
        "firstPageMs": median_ms(lambda: api.fetch("GET", "/api/v1/approvals"), 11),
        "commandMs": median_ms(lambda: subprocess.check_output(command, env=env), 3),
        "inboxMs": median_ms(lambda: browser.fetch("GET", "/console"), 11),
        "inboxPollMs": median_ms(lambda: browser.fetch("GET", "/console/waiting"), 11),
    }


def time_waiters(server: Server, waits: list[tuple[str, str]], approver: Connection) -> dict[str, Any]:
    ours, waiters = [server.process], []
    at_rest = memory_mib(ours)
    for token, action_id in waits:
        waiters.append((server.connect(token), action_id))
        waiters[-1][0].send("GET", f"/api/v1/actions/{action_id}?wait=60")
    time.sleep(1.5)
    # Long enough for each of them to look again unasked.
    figures = {"idleCpuPercent": busy_percent(ours, min(15, len(waits) / 100 + 1))}
    figures["kibEach"] = (memory_mib(ours) - at_rest) * 1024 / len(waits)

    before = cpu_ms(ours)
    server.connect().api("tuples", {"write": ["document:1#read@agent:a0"]})
    time.sleep(1.5)
    figures["changeCpuMs"] = cpu_ms(ours) - before

    def decide(waiter: Connection, action_id: str) -> None:
        approver.send("POST", f"/api/v1/actions/{action_id}/approve")
        assert json.loads(waiter.read_reply())["status"] == "ready"

    times = []
    for waiter in waiters[:50]:
        times.append(ms_of(lambda waiter=waiter: decide(*waiter)))
        approver.read_reply()
        time.sleep(0.01)

    def revoke() -> None:
        server.connect().api("tuples", {"delete": [GRANT]})
        assert all(json.loads(waiter.read_reply())["status"] == "denied" for waiter, _ in waiters[50:])

    figures["revokeToAllMs"] = ms_of(revoke)
    for connection, _ in waiters:
        connection.close()
    return figures | {"verdictToWaiterMs": statistics.median(times), "slowestMs": max(times)}


def measure(server: Server, count: int) -> None:
    maria, omar, *tokens = server.tokens(
        ["user:maria", "user:omar"] + [f"agent:a{at}" for at in range(AGENTS)]
    )
    server.connect().api("tuples", {"write": [GRANT]})
    agents = [server.connect(token) for token in tokens]
    ids = [request(agents[at % AGENTS], "pay" if at < count - RARE else "void", at) for at in range(count)]
    for user, token, waiting in [("maria", maria, count - RARE), ("omar", omar, RARE)]:
        report(waiting=count, forTheReader=waiting, **time_lists(server, user, token, waiting))
    waits = [(tokens[at % AGENTS], action_id) for at, action_id in enumerate(ids[:MOST_WAITERS])]
    report(longPolls=len(waits), **time_waiters(server, waits, server.connect(maria)))


def main(sayso: str, *counts: str) -> None:
    for count in map(int, counts or (100, 1000, 10_000)):
        with ExitStack() as stack:
            measure(Server(stack, sayso, POLICY), count)


if __name__ == "__main__":
    main(*sys.argv[1:])
