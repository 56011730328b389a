"""Large rules, through the command and HTTP: applying, restarting, writing, exporting and backing up."""

import json
import random
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from deployment import EVALUATION, Deployment, arguments
from rig import median_ms, report

IN_FORCE = "the policy file is in force"
PARTS = ["restart", "write", "edit", "apply", "export", "backup", "offline", "formats"]


def lines_in(path: Path) -> int:
    with path.open("rb") as file:
        return sum(piece.count(b"\n") for piece in iter(lambda: file.read(1 << 20), b""))


class Rules:
    def __init__(self, served: Deployment, workload: Path) -> None:
        self.served = served
        self.policy, self.tuples = (
            Path(shutil.copy(workload / name, served.folder)) for name in ("sayso.json", "tuples.txt")
        )
        self.cases = [
            json.loads(line) for line in (workload / "requests.jsonl").read_text().splitlines()[:2000]
        ]
        self.allowed = next(case["request"] for case in self.cases if case["expected"])
        self.agent = f"agent:{self.allowed['subject']['id']}"
        self.question = [self.agent, "invoke", f"mcp_tool:{self.allowed['resource']['id']}"]

    def start(self, job: str, *flags: str) -> None:
        seconds, caller = self.served.start(*flags), self.served.connect()
        for case in self.cases:
            answer = caller.fetch("POST", EVALUATION, json.dumps(case["request"]).encode())
            assert json.loads(answer)["decision"] == case["expected"], case
        # Until it has given back the memory that it freed.
        time.sleep(4.5)
        report(job=job, seconds=seconds, **self.served.memory())

    def restart(self) -> None:
        self.start("restart")
        self.start("restart with the file", f"--policy={self.policy}")

    def write(self) -> None:
        admin, rng = self.served.connect(), random.Random(1)
        agents = [case["request"]["subject"]["id"] for case in self.cases]

        def write(count: int) -> None:
            tuples = (
                f"mcp_tool:s{rng.randrange(50)}/new{rng.getrandbits(40)}#invoke@agent:" for _ in range(count)
            )
            admin.api("tuples", {"write": [start + rng.choice(agents) for start in tuples]})

        report(job="write a tuple", medianMs=median_ms(lambda: write(1), 500))
        for count, calls in (1, 2000), (1000, 50), (100_000, 1):
            with self.served.job(f"{calls} writes of {count}", self.allowed):
                for _ in range(calls):
                    write(count)

    def add_line(self, name: str) -> None:
        with self.tuples.open("a") as file:
            print(f"mcp_tool:s1/{name}#invoke@{self.agent}", file=file)

    def edit(self) -> None:
        with self.served.job("add a line to the served file", self.allowed):
            self.add_line("edited")
            self.served.await_log(IN_FORCE, 2)
        self.served.command("check", self.agent, "invoke", "mcp_tool:s1/edited")

    def apply(self) -> None:
        self.served.start()
        self.add_line("applied")
        for job, flags in ("apply a line, as a dry run", ["--dry-run"]), ("apply a line", []):
            with self.served.job(job, self.allowed) as figures:
                applied, taken = self.served.answer("apply", str(self.policy), *flags)
                assert applied["added"]["count"] == 1
                figures |= taken

    def export(self) -> None:
        with self.served.job("export", self.allowed) as figures:
            output, taken = self.served.command("export")
            figures |= taken
        assert lines_in(output) > lines_in(self.tuples)

    def backup(self) -> None:
        self.served.back_up_and_restore(self.allowed)

    def offline(self) -> None:
        report(
            job="a small command",
            medianMs=median_ms(lambda: self.served.command("check", *self.question), 21),
        )
        report(
            job="check --policy", **self.served.command("check", f"--policy={self.policy}", *self.question)[1]
        )
        cases = [(case["request"], "allow" if case["expected"] else "deny") for case in self.cases]
        decide = [
            {"subject": f"agent:{asked['subject']['id']}", "action": "invoke", "expect": expect}
            | {"resource": f"mcp_tool:{asked['resource']['id']}"}
            for asked, expect in cases
        ]
        tested = self.policy.with_name("tested.json")
        tested.write_text(
            self.policy.read_text().rstrip()[:-1] + f', "tests": {json.dumps([{"decide": decide}])}}}'
        )
        report(job="test", cases=len(decide), **self.served.command("test", str(tested))[1])

    def formats(self) -> None:
        """Each into an empty store."""
        count = lines_in(self.tuples)
        for extension, written in FORMATS.items():
            file = self.policy.with_name(f"imported.{extension}")
            with self.tuples.open() as lines, file.open("w") as out:
                out.writelines(written(line.strip() for line in lines))
            policy = file.with_name("importing.yaml")
            policy.write_text(f"tuple_file: {file.name}")
            self.served.place = self.served.new_store(extension)
            self.served.start()
            applied, taken = self.served.answer("apply", str(policy))
            assert applied["added"]["count"] == count
            file.unlink()
            report(job=f"import .{extension}", **taken, **self.served.memory())


def parts_of(tuples: Iterator[str]) -> Iterator[tuple[str, str, str]]:
    for text in tuples:
        held, user = text.split("@", 1)
        yield user, *reversed(held.split("#"))


def as_objects(tuples: Iterator[str]) -> Iterator[str]:
    return (
        f'{{"user": "{user}", "relation": "{relation}", "object": "{on}"}}\n'
        for user, relation, on in parts_of(tuples)
    )


def as_json(tuples: Iterator[str]) -> Iterator[str]:
    yield from (("," if place else "[") + line for place, line in enumerate(as_objects(tuples)))
    yield "]"


def as_csv(tuples: Iterator[str]) -> Iterator[str]:
    yield "user_type,user_id,user_relation,relation,object_type,object_id\n"
    for user, relation, on in parts_of(tuples):
        named, _, userset = user.partition("#")
        yield f"{named},{userset},{relation},{on}\n".replace(":", ",")


FORMATS: dict[str, Callable[[Iterator[str]], Iterator[Any]]] = {
    "txt": lambda tuples: (f"{text}\n" for text in tuples),
    "csv": as_csv,
    "jsonl": as_objects,
    "json": as_json,
    "yaml": lambda tuples: (
        "- user: {}\n  relation: {}\n  object: {}\n".format(*all) for all in parts_of(tuples)
    ),
}


def main() -> None:
    parser = arguments(__doc__, PARTS)
    parser.add_argument("workload", type=Path, help="a folder that `sayso-bench workload` wrote")
    args = parser.parse_args()
    with ExitStack() as stack:
        served = Deployment(stack, args.sayso, args.database_url)
        rules = Rules(served, args.workload)
        rules.start("first start", f"--policy={rules.policy}")
        for part in PARTS:
            if part in args.only:
                getattr(rules, part)()


if __name__ == "__main__":
    main()
