"""A long audit log, through the command and HTTP: finding, exporting, verifying, backing up and retention."""

import json
import random
import time
from contextlib import ExitStack
from datetime import datetime, timezone
from urllib.parse import urlencode

from deployment import EVALUATION, Deployment, arguments
from rig import median_ms, ms_of, report

PARTS = ["find", "export", "verify", "backup", "retention"]
LOGS = "/orgs/default/api/v1/admin/audit-logs"
AGENTS, BATCH, CALLERS = 1000, 100, 8
POLICY = {
    "agents": [{"id": name} for name in ["rare", "worker", *(f"a{n}" for n in range(AGENTS))]],
    "tuples": ["doc:open#read@agent:worker"],
}
ALLOWED = {
    "subject": {"type": "agent", "id": "worker"},
    "action": {"name": "read"},
    "resource": {"type": "doc", "id": "open"},
}


def now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="milliseconds")


class Log:
    """Denied evaluations, which come in large blocks, among the steps of actions, which come in small ones."""

    def __init__(self, served: Deployment, entries: int) -> None:
        self.served, self.times, rng = served, [], random.Random(entries)
        (served.folder / "sayso.json").write_text(json.dumps(POLICY))
        served.start(f"--policy={served.folder}/sayso.json")
        admin = served.connect()
        admin.fetch(
            "POST", EVALUATION, json.dumps(ALLOWED | {"subject": {"type": "agent", "id": "rare"}}).encode()
        )
        token = admin.api("tokens", {"subject": "agent:worker"})["token"]
        workers = [served.connect(token) for _ in range(CALLERS)]
        action = json.dumps({"action": "read", "resource": ALLOWED["resource"], "effects": []}).encode()
        items = [{"resource": {"type": "doc", "id": f"FOLDER/{n}"}} for n in range(BATCH)]
        batch = json.dumps(ALLOWED | {"evaluations": items})
        # A request is two entries.
        for _ in range(entries // (2 * BATCH + 2 * CALLERS) + 1):
            self.times.append(now())
            for worker in workers:
                worker.send("POST", "/api/v1/actions", action)
            for _ in range(2):
                body = batch.replace("worker", f"a{rng.randrange(AGENTS)}").replace(
                    "FOLDER", f"f{rng.getrandbits(32)}"
                )
                admin.fetch("POST", f"{EVALUATION}s", body.encode())
            for worker in workers:
                worker.read_reply()
        self.entries = json.loads(admin.fetch("GET", LOGS))["meta"]["total"]
        assert self.entries >= entries
        report(job="fill", entries=self.entries, **served.memory())

    def find(self) -> None:
        admin, middle = self.served.connect(), len(self.times) // 2
        # The least and the most entries that each may count.
        queries: dict[str, tuple[dict[str, object], int, int]] = {
            "the first page": ({}, self.entries, self.entries),
            "a deep page": ({"page": self.entries // 50}, self.entries, self.entries),
            "a rare filter": ({"agentId": "rare"}, 1, 1),
            "an absent filter": ({"userId": "nobody"}, 0, 0),
            "a common filter": ({"action": "authzen.evaluation_denied"}, 10_000, self.entries),
            "one agent in a thousand": ({"agentId": "a7"}, 0, self.entries // 100),
            "a time range": (
                {"startDate": self.times[middle], "endDate": self.times[middle + 10]},
                BATCH,
                10_000,
            ),
            "the latest moments": ({"startDate": self.times[-10]}, BATCH, 10_000),
        }
        for name, (query, least, most) in queries.items():

            def ask(path: str = f"{LOGS}?{urlencode(query)}", totals: range = range(least, most + 1)) -> None:
                assert json.loads(admin.fetch("GET", path))["meta"]["total"] in totals, path

            first = ms_of(ask)
            if name == "a rare filter":
                # The first search of a long log sets the server to summarizing it.
                report(job="summarize", seconds=self.until_idle(), **self.served.memory())
            report(job=name, firstMs=first, medianMs=median_ms(ask, 3))
        report(job="event types", medianMs=median_ms(lambda: admin.fetch("GET", f"{LOGS}/actions"), 3))

    def until_idle(self) -> float:
        def ticks() -> int:
            with open(f"/proc/{self.served.process.pid}/stat") as file:
                return sum(map(int, file.read().split()[13:15]))

        began, before = time.perf_counter(), -10
        while (after := ticks()) - before > 2:
            before = after
            time.sleep(0.2)
        return time.perf_counter() - began - 0.2

    def export(self) -> None:
        for form in "jsonl", "csv":
            with self.served.job(f"export {form}", ALLOWED) as figures:
                output, taken = self.served.command("audit", "export", f"--format={form}")
                figures |= taken | {"fileMib": output.stat().st_size >> 20}
            with output.open("rb") as file:
                assert (
                    sum(piece.count(b"\n") for piece in iter(lambda: file.read(1 << 20), b"")) >= self.entries
                )
            output.unlink()

    def verify(self) -> None:
        for job, flags in ("verify", []), ("verify the store", self.served.place):
            with self.served.job(job, ALLOWED) as figures:
                (found,), taken = self.served.answer("audit", "verify", *flags)
                assert found["verifiedThrough"] >= self.entries
                figures |= taken

    def backup(self) -> None:
        self.served.back_up_and_restore(ALLOWED)

    def retention(self) -> None:
        time.sleep(1)
        self.served.start("--keep-actions=1s", "--keep-audit=1s")
        with self.served.job("retention, after a second's wait", ALLOWED):
            self.served.await_log("old records were deleted")
        (found,), _ = self.served.answer("audit", "verify")
        assert found["prunedThrough"] >= self.entries


def main() -> None:
    parser = arguments(__doc__, PARTS)
    parser.add_argument("--entries", type=int, default=1_000_000, help="how many the log has")
    args = parser.parse_args()
    with ExitStack() as stack:
        log = Log(Deployment(stack, args.sayso, args.database_url), args.entries)
        for part in PARTS:
            if part in args.only:
                getattr(log, part)()


if __name__ == "__main__":
    main()
