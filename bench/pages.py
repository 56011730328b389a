"""The console's pages with many agents, policies and actions that never ran: pages.py SAYSO [COUNT...]"""

import sys
from contextlib import ExitStack
from typing import Any

from rig import Server, median_ms, report

# Each with something that it must show.
PAGES = {
    "": "Inbox",
    "/agents": "Agent 0",
    "/agents?find=agent+999": "Agent 999",
    "/agents/a0": "inv-",
    "/agents/a1": "Agent 1",
    "/activity": "inv-",
    "/activity?agent=a1&status=ready": "No request matches",
    "/policies": "rule-",
    "/explorer?subject=agent:a7&action=send&resource=invoice:1": "Allow",
    "/explorer/who?action=send&resource=invoice:1": "a0",
    "/explorer/what?subject=agent:a7&action=send&type=invoice": "invoice",
}


def policy(count: int) -> dict[str, Any]:
    effects = ["allow", "deny", "require_approval"]
    return {
        "agents": [{"id": f"a{at}", "name": f"Agent {at}"} for at in range(count)],
        "tuples": ["permission:invoice.*#grantee@agent:*", "invoice:1#owner@agent:a0"],
        "policies": [
            {"name": f"rule-{at}", "effect": effects[at % 3], "when": f"input.amount > {at}"}
            | {"resource_type": f"type{at % 100}", "action": f"action{at % 7}"}
            for at in range(count)
        ],
    }


def measure(server: Server, count: int) -> None:
    agent = server.connect(*server.tokens(["agent:a0"]))
    for at in range(count):
        body = {"action": "send", "resource": {"type": "invoice", "id": f"inv-{at}"}, "effects": ["send"]}
        assert agent.api("actions", body)["status"] == "ready"
    browser = server.sign_in()
    for page, shown in PAGES.items():
        path = f"/console{page}"
        body = browser.fetch("GET", path)
        assert shown.encode() in body, page
        taken = median_ms(lambda path=path: browser.fetch("GET", path), 11)
        report(page=path, ofEach=count, ms=taken, kB=len(body) // 1000)


def main(sayso: str, *counts: str) -> None:
    for count in map(int, counts or (1000, 10_000)):
        with ExitStack() as stack:
            measure(Server(stack, sayso, policy(count)), count)


if __name__ == "__main__":
    main(*sys.argv[1:])
