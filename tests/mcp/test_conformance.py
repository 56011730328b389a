"""The official conformance suite gives the same results through the gateway as directly."""

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import pytest
from conformant import Conformant
from wire import MODERN
from world import World, python

pytestmark = pytest.mark.skipif(
    not os.environ["CONFORMANCE_NODE"], reason="the conformance suite needs Node 22"
)

SUITES = {"conformance-2025": ["--suite", "all"], "conformance-2026": ["--requirements", MODERN]}
ALLOW_ALL = {"name": "all", "effect": "allow"}
# The gateway takes up a stream that its server breaks off, and gives its client an unbroken one. It sends
# no event ids, so this scenario, which is outside the suite's default run, has nothing to resume.
RESUMPTION = "server-sse-polling"

# By scenario: the id and the status of each check.
Results = dict[str, list[tuple[str, str]]]


def run(world: World, suite: str, url: str) -> Results:
    folder = Path(tempfile.mkdtemp(dir=world.folder))
    program = [os.environ["CONFORMANCE_NODE"], f"{os.environ['MCP_PACKAGES']}/{suite}/dist/index.js"]
    command = [*program, "server", "--url", url, "--output-dir", folder, *SUITES[suite]]
    done = subprocess.run(command, env={}, capture_output=True, text=True, check=False, timeout=300)
    results: Results = {}
    for file in sorted(folder.glob("*/checks.json")):
        scenario = re.sub(r"^server-|-\d{4}-\d\d-\d\dT.*$", "", file.parent.name)
        results[scenario] = [(check["id"], check["status"]) for check in json.loads(file.read_text())]
    assert len(results) > 30, done.stdout + done.stderr
    return results


def having(results: Results, *statuses: str) -> list[str]:
    return [id for checks in results.values() for id, status in checks if status in statuses]


def patiently(run_it: Callable[[], Results]) -> Results:
    """Some checks of `server-stateless` wait only half a second, so a run that fails there gets one more try."""
    results = run_it()
    is_late = any(status != "SUCCESS" for _, status in results.get("server-stateless", []))
    return run_it() if is_late else results


@pytest.mark.parametrize("suite", SUITES)
def test_each_check_has_the_same_result_as_directly(world: World, suite: str) -> None:
    world.start(ALLOW_ALL, servers={"it": {"url": world.host(Conformant().serve_http())}})
    direct = patiently(lambda: run(world, suite, world.host(Conformant().serve_http())))
    assert having(direct, "FAILURE", "WARNING") == []
    through = patiently(lambda: run(world, suite, world.listen("it", ["--roots"])))
    if direct.pop(RESUMPTION, None):
        resumption = {RESUMPTION: through.pop(RESUMPTION)}
        assert having(resumption, "FAILURE", "WARNING") == [
            "server-sse-priming-event",
            "server-sse-retry-field",
        ]
    assert through == direct


@pytest.mark.parametrize("suite", SUITES)
def test_no_check_fails_with_the_server_on_stdio(world: World, suite: str) -> None:
    command, *args = python("conformant.py")
    world.start(ALLOW_ALL, servers={"it": {"command": command, "args": args}})
    through = patiently(lambda: run(world, suite, world.listen("it", ["--roots"])))
    assert having(through, "FAILURE", "WARNING") == []
