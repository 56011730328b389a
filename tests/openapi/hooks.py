"""Steers schemathesis. Made-up ids and bodies are mostly refused at the door, so it is lent real ones."""

import itertools
import json
import random
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import requests
import schemathesis
from described import ADMIN, ORG, PATIENCE, URL
from schemathesis import Case, HookContext, Response

WALK = json.loads(Path("calls.json").read_text())
KNOWN: dict[str, list[dict[str, Any]]] = defaultdict(list)
for call in WALK["calls"]:
    KNOWN[call["route"]] += [call] if call["status"] < 300 else []
# These would have the server run a made-up command, or call a made-up address.
OUTWARD = ("servers", "issuers", "notices")
chance = random.Random(1)
turns: dict[str, Iterator[int]] = defaultdict(itertools.count)


def administer(method: str, path: str, body: Any = None) -> Any:
    headers = {"Authorization": f"Bearer {ADMIN}"}
    reply = requests.request(method, f"{URL}/api/v1/{path}", json=body, headers=headers, timeout=PATIENCE)
    assert reply.ok, reply.text
    return reply.json()


POLICY = administer("GET", "policy")
# Schemathesis reuses ids that it sees in replies, and would kill its own callers or revoke their tokens.
CALLERS = {"bot", "admin", "maria", "omar"} | {token["id"] for token in administer("GET", "tokens")["data"]}


@schemathesis.hook
def before_call(context: HookContext, case: Case, kwargs: dict[str, Any]) -> None:
    route = case.operation.label
    known = chance.choice(KNOWN[route]) if KNOWN[route] else {"token": "", "path": {}, "body": None}
    # Every route is called in turn by an admin, by an agent, and by one who is known to get through.
    token = (ADMIN, WALK["agent"], known["token"] or ADMIN)[next(turns[route]) % 3]
    case.headers["Authorization"] = f"Bearer {token}"
    for name, value in ({"slug": ORG} | known["path"]).items():
        if name in case.path_parameters and chance.random() < (0.95 if name == "slug" else 0.6):
            case.path_parameters[name] = value
    if case.method != "GET" and str(case.path_parameters.get("id")) in CALLERS:
        case.path_parameters["id"] = known["path"].get("id", "spare")
    if isinstance(case.body, dict) and known["body"] and chance.random() < 0.6:
        few = chance.sample(list(case.body.items()), min(len(case.body), chance.randint(1, 2)))
        case.body = known["body"] | dict(few)
    if "wait" in case.query and case.path_parameters == known["path"]:
        case.query["wait"] = 0.01
    if isinstance(case.body, dict) and isinstance(policy := case.body.get("policy"), dict):
        policy = {key: policy[key] for key in policy if key not in OUTWARD}
        # To leave out the callers would revoke their tokens.
        for key in ("agents", "users", "roles"):
            ours, given = POLICY[key], policy.get(key, type(POLICY[key])())
            if type(given) is type(ours) and given != ours:
                policy[key] = given + ours if isinstance(ours, list) else given | ours
        case.body = case.body | {"policy": policy}


@schemathesis.hook
def after_call(context: HookContext, case: Case, response: Response) -> None:
    with open("statuses", "a") as statuses:
        print(response.status_code, case.operation.label, file=statuses)
    # What would have every later call refused is undone.
    if response.status_code == 200 and case.operation.label == "PUT /api/v1/policy":
        administer("PUT", "policy", {"policy": POLICY})
    if response.status_code == 200 and case.operation.label == "POST /api/v1/agents/kill":
        administer("POST", "agents/restore")
