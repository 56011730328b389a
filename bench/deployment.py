"""What the benchmarks of long jobs share: a server that can be restarted, and callers who feel its stalls."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from rig import Connection, Process, free_port, report

TOKEN = "a-token-for-benchmarks"
EVALUATION = "/access/v1/evaluation"


def arguments(about: str | None, parts: list[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=about)
    parser.add_argument("sayso", help="the binary")
    parser.add_argument("--database-url", help="on this PostgreSQL, in schemas that `psql` drops afterwards")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts, help="the parts to run")
    return parser


class Deployment:
    """A store, and at most one `sayso serve` on it. All of it goes with the stack."""

    def __init__(self, stack: ExitStack, sayso: str, database_url: str | None) -> None:
        self.stack, self.sayso, self.database_url, self.port = stack, sayso, database_url, free_port()
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.log, self.place = self.folder / "log", self.new_store("served")
        self.process: Process | None = None
        self.env = {
            "SAYSO_URL": f"http://127.0.0.1:{self.port}",
            "SAYSO_TOKEN": TOKEN,
            "SAYSO_ADMIN_TOKEN": TOKEN,
        }
        stack.callback(self.stop)

    def new_store(self, name: str) -> list[str]:
        if not self.database_url:
            return [f"--data={self.folder / name}"]
        schema = f"bench_{os.getpid()}_{name}"
        drop = ["psql", "-qc", f"DROP SCHEMA IF EXISTS {schema} CASCADE", self.database_url]
        self.stack.callback(subprocess.run, drop, stderr=subprocess.DEVNULL)
        return [f"--database-url={self.database_url}", f"--database-schema={schema}"]

    def start(self, *flags: str) -> float:
        """Gives the seconds until it is ready."""
        self.stop()
        command = [self.sayso, "serve", "--json", f"--listen=127.0.0.1:{self.port}", *self.place, *flags]
        began = time.perf_counter()
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, env=self.env, stdout=subprocess.PIPE, stderr=log)
        if b'"url"' not in self.process.stdout.readline():
            sys.exit(self.log.read_text())
        return time.perf_counter() - began

    def stop(self) -> None:
        if self.process:
            self.process.terminate()
            self.process.communicate()
        self.process = None

    def connect(self, token: str = TOKEN) -> Connection:
        connection = Connection(self.port, {"Authorization": f"Bearer {token}"})
        connection.socket.settimeout(600)
        return connection

    def await_log(self, words: str, times: int = 1) -> None:
        while (log := self.log.read_text()).count(words) < times:
            assert '"ERROR"' not in log, log
            time.sleep(0.02)

    def memory(self) -> dict[str, int]:
        """Resident now, and at the most since this was last asked."""
        own = Path(f"/proc/{self.process.pid}")
        status = dict(line.split(":") for line in (own / "status").read_text().splitlines())
        (own / "clear_refs").write_text("5")
        return {
            name: int(status[key].split()[0]) >> 10 for name, key in (("mib", "VmRSS"), ("peakMib", "VmHWM"))
        }

    def command(self, *words: str) -> tuple[Path, dict[str, float]]:
        """Runs `sayso`, which must succeed. Gives the file that has its output, and what it took."""
        output, began = self.folder / "output", time.perf_counter()
        with output.open("w") as file:
            process = subprocess.Popen([self.sayso, *words], env=self.env, stdout=file)
        _, status, used = os.wait4(process.pid, 0)
        assert status == 0, words
        return output, {"seconds": time.perf_counter() - began, "commandPeakMib": used.ru_maxrss >> 10}

    def answer(self, *words: str) -> tuple[Any, dict[str, float]]:
        output, figures = self.command("--json", *words)
        return json.loads(output.read_text()), figures

    @contextmanager
    def job(self, name: str, allowed: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """Reports a job, and how long others waited meanwhile: for this evaluation, and for it as an action."""
        agent = self.connect().api("tokens", {"subject": f"agent:{allowed['subject']['id']}"})["token"]
        asker, actor, question = self.connect(agent), self.connect(agent), json.dumps(allowed).encode()
        action = {"action": allowed["action"]["name"], "resource": allowed["resource"], "effects": []}
        calls = {
            "check": lambda: json.loads(asker.fetch("POST", EVALUATION, question))["decision"],
            "commit": lambda: actor.api("actions", action)["decision"]["kind"] == "allow",
        }
        others, figures = {name: Bystander(call) for name, call in calls.items()}, {}
        self.memory()
        began = time.perf_counter()
        try:
            yield figures
            figures = {"seconds": time.perf_counter() - began} | figures | self.memory()
        finally:
            for kind, other in others.items():
                figures |= other.finish(kind)
        report(job=name, **figures)

    def back_up_and_restore(self, allowed: dict[str, Any]) -> None:
        backup = self.folder / "backup"
        with self.job("backup", allowed) as figures:
            saved, taken = self.answer("backup", str(backup), *self.place)
            figures |= taken | {"fileMib": backup.stat().st_size >> 20}
        restored, taken = self.answer("restore", str(backup), *self.new_store("restored"))
        assert restored == saved
        backup.unlink()
        report(job="restore", **taken)


class Bystander(threading.Thread):
    """Makes a call every few milliseconds, which must give true."""

    def __init__(self, call: Callable[[], bool]) -> None:
        super().__init__(daemon=True)
        self.call, self.times, self.failed, self.done = call, [], 0, threading.Event()
        self.start()

    def run(self) -> None:
        while not (self.done.wait(0.005) and len(self.times) > 1):
            began = time.perf_counter()
            try:
                self.failed += not self.call()
            except AssertionError:
                self.failed += 1
            self.times.append((time.perf_counter() - began) * 1000)

    def finish(self, kind: str) -> dict[str, float]:
        self.done.set()
        self.join()
        slow = statistics.quantiles(self.times, n=100, method="inclusive")[-1]
        failed = {f"{kind}Failed": self.failed} if self.failed else {}
        return {f"{kind}P99Ms": round(slow, 1), f"{kind}MaxMs": round(max(self.times), 1)} | failed
