"""AuthZEN evaluations over HTTP, alone and in batches of 100, by key and by JWT. It needs `wrk`.

The server has one core and wrk another, with 32 connections. The figure is the server's CPU time for each
request, in the median of three rounds.
"""

import json
import os
import statistics
import subprocess
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from deployment import EVALUATION, Deployment, arguments
from rig import HERE, Connection, cpu_ms, report

# The file of each part, and its path.
PARTS = {"one": ("requests.jsonl", EVALUATION), "batch": ("batches.jsonl", f"{EVALUATION}s")}


def bearers(served: Deployment, agent: str) -> dict[str, str]:
    key = served.connect().api("tokens", {"subject": f"agent:{agent}"})["token"]
    form = urlencode({"grant_type": "client_credentials", "client_id": agent, "client_secret": key})
    client = Connection(served.port, {"Content-Type": "application/x-www-form-urlencoded"})
    issued = client.fetch("POST", "/orgs/default/api/v1/oauth/token", form.encode())
    return {"key": key, "JWT": json.loads(issued)["access_token"]}


def decisions(answer: dict[str, Any]) -> object:
    return (
        [one["decision"] for one in answer["evaluations"]] if "evaluations" in answer else answer["decision"]
    )


def micros_each(served: Deployment, bearer: str, path: str, bodies: Path) -> float:
    url, script = f"http://127.0.0.1:{served.port}{path}", HERE / "evaluate.lua"
    wrk = ["wrk", "-t1", "-c32", "-d3s", "-s", script, url, "--", bodies]
    before = cpu_ms([served.process])
    printed = subprocess.check_output(wrk, env=os.environ | {"BEARER": bearer})
    replies, failures = map(int, printed.split()[-2:])
    assert not failures, printed
    return (cpu_ms([served.process]) - before) * 1000 / replies


def main() -> None:
    parser = arguments(__doc__, list(PARTS))
    parser.add_argument("workload", type=Path, help="a folder that `sayso-bench workload` wrote")
    args = parser.parse_args()
    cases = {
        part: [json.loads(line) for line in (args.workload / file).read_text().splitlines()]
        for part, (file, _) in PARTS.items()
    }
    servers_core, callers_core, *_ = os.sched_getaffinity(0)
    with ExitStack() as stack:
        served = Deployment(stack, args.sayso, args.database_url)
        os.sched_setaffinity(0, [servers_core])
        served.start(f"--policy={args.workload}/sayso.json")
        os.sched_setaffinity(0, [callers_core])
        active = next(case["request"]["subject"]["id"] for case in cases["one"] if case["expected"])
        for credential, bearer in bearers(served, active).items():
            for part in args.only:
                caller, path, bodies = served.connect(bearer), PARTS[part][1], served.folder / "bodies"
                with bodies.open("w") as file:
                    for case in cases[part]:
                        body = json.dumps(case["request"], separators=(",", ":"))
                        answer = json.loads(caller.fetch("POST", path, body.encode()))
                        assert decisions(answer) == case["expected"], case
                        print(body, file=file)
                micros = statistics.median(micros_each(served, bearer, path, bodies) for _ in range(3))
                report(work=part, credential=credential, cpuMicros=micros, **served.memory())


if __name__ == "__main__":
    main()
