"""The Python and TypeScript clients, beside bare HTTP calls that do the same: clients.py SAYSO

It compiles the TypeScript client, and runs the Python one in an environment of its own.
"""

import os
import subprocess
import sys
from contextlib import ExitStack

from rig import HERE, Server, median_ms, report

POLICY = {"agents": [{"id": "a"}], "tuples": ["permission:invoice.*#grantee@agent:a"]}
CLIENTS = HERE.parent / "clients"


def installed(manifest: str) -> str:
    return subprocess.check_output([HERE.parent / "scripts/packages", CLIENTS / manifest], text=True).strip()


def time_start(client: str, runner: list[str], imports: str, use: str, env: dict[str, str]) -> None:
    """A new process, less the time of one that does nothing."""
    empty, imported, used = (
        median_ms(lambda code=code: subprocess.run([*runner, code], env=env, check=True), 7)
        for code in ("0", imports, f"{imports}; {use}")
    )
    report(client=client, work="import", ms=imported - empty)
    report(client=client, work="import and a first evaluation", ms=used - empty)


def main(sayso: str) -> None:
    with ExitStack() as stack:
        server = Server(stack, sayso, POLICY)
        env = server.environment(*server.tokens(["agent:a"]))
        use = "Sayso().evaluate('agent:a', 'send', 'invoice:1')"

        python = f"{installed('python/requirements.txt')}/bin/python"
        env |= {"PYTHONPATH": str(CLIENTS / "python/src"), "PYTHONPYCACHEPREFIX": f"{server.folder}/cache"}
        time_start("Python", [python, "-c"], "from sayso import Sayso", f"assert {use}", env)
        subprocess.run([python, HERE / "client_calls.py"], env=env, check=True)

        compiler, built = (
            f"{installed('typescript/package.json')}/node_modules/.bin/tsc",
            server.folder / "ts",
        )
        subprocess.run(
            [compiler, "-p", CLIENTS / "typescript", "--outDir", built], env=os.environ, check=True
        )
        (built / "package.json").write_text('{"type": "module"}')
        imports = f"import {{ Sayso }} from '{built}/index.js'"
        time_start("TypeScript", ["node", "--input-type=module", "-e"], imports, f"await new {use}", env)
        subprocess.run(["node", HERE / "client_calls.mjs", built / "index.js"], env=env, check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
