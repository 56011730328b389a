"""Many open gateway sessions, each of another agent and with 100 tools: sessions.py SAYSO [COUNT...]

Memory, descriptors and CPU are those of sayso and its gateways, without the MCP servers.
"""

import json
import statistics
import sys
import time
from contextlib import ExitStack

from mcp_client import VERSION, OverHttp, OverStdio, Session, upstream
from rig import (
    Process,
    Server,
    await_port,
    busy_percent,
    children,
    cpu_ms,
    descriptors,
    free_port,
    memory_mib,
    ms_of,
    report,
    running,
)
from upstream import opening, text_result, tool_list

TOOLS = 100
CALL = {"name": "text_0", "arguments": {"size": 1000}}
GRANT = "mcp_server:s#invoke@agent:*"
# A thousand Pythons would be most of what is measured. It reads only what a gateway writes.
SHELL_SERVER = r"""
while read -r line; do
  id=${line#*'"id":'}
  case $line in
  *'"initialize"'*) result=opening ;;
  *'"tools/list"'*) result=tools ;;
  *'"tools/call"'*) printf '{"id":%s,"result":%s}\n' "${id%%,*}" "$1"; continue ;;
  *) continue ;;
  esac
  printf '{"id":%s,"result":' "${id%%,*}"; cat "${0%/*}/$result"; echo '}'
done
"""


def call_times(sessions: list[Session], count: int) -> list[float]:
    times, expected = [], json.loads(text_result(1000))
    for at in range(count):
        taken, result = sessions[at % len(sessions)].ask("tools/call", CALL)
        assert result == expected, result
        times.append(taken)
    return times


def start(stack: ExitStack, sayso: str, count: int, is_remote: bool) -> Server:
    entry = {"command": "sh", "args": ["./server.sh", text_result(1000).decode()]}
    if is_remote:
        port = free_port()
        stack.enter_context(running([*upstream(TOOLS), str(port)], {}))
        await_port(port)
        entry = {"url": f"http://127.0.0.1:{port}/mcp"}
    server = Server(
        stack, sayso, {"agents": [{"id": f"a{at}"} for at in range(count)], "servers": {"s": entry}}
    )
    files = {"server.sh": SHELL_SERVER.encode(), "opening": opening(VERSION), "tools": tool_list(TOOLS)}
    for name, content in files.items():
        (server.folder / name).write_bytes(content)
    server.connect().api("tuples", {"write": [GRANT]})
    return server


def measure(stack: ExitStack, sayso: str, count: int, way: str) -> None:
    server = start(stack, sayso, count, way.endswith("URL"))
    tokens = server.tokens([f"agent:a{at}" for at in range(count)])
    ours: list[Process] = [server.process]
    sessions: list[Session] = []

    def open_session(token: str) -> None:
        if way == "beside the client":
            program = ["sh", f"{server.folder}/server.sh", text_result(1000).decode()]
            ours.append(server.run([sayso, "gateway", "--server", "s", "--", *program], token))
            sessions.append(OverStdio(ours[-1]))
        else:
            sessions.append(OverHttp(server.port, "/mcp/s", token))
        assert len(sessions[-1].ask("tools/list", {})[1]["tools"]) == TOOLS

    at_rest = memory_mib(ours)
    figures = {
        "openMs": statistics.median([ms_of(lambda token=token: open_session(token)) for token in tokens])
    }
    figures["callMs"] = statistics.median(call_times(sessions, 1000))
    time.sleep(0.5)
    figures["idleCpuPercent"] = busy_percent(ours, 1)
    figures["kibEach"] = (memory_mib(ours) - at_rest) * 1024 / count
    figures |= {"descriptors": descriptors(ours), "programs": children(ours)}

    admin, before = server.connect(), cpu_ms(ours)
    figures["changeMs"] = ms_of(lambda: admin.api("tuples", {"write": ["document:1#read@agent:a0"]}))
    figures["callAfterChangeMs"] = call_times(sessions, 1)[0]
    time.sleep(1.5)
    figures["changeCpuMs"] = cpu_ms(ours) - before

    def revoke() -> None:
        admin.api("tuples", {"delete": [GRANT]})
        assert all(b"tools/list_changed" in session.notification() for session in sessions)

    figures["allToldMs"] = ms_of(revoke)
    assert sessions[-1].ask("tools/list", {})[1]["tools"] == []
    report(sessions=count, way=way, **figures)
    for process in ours[1:]:
        process.terminate()


def main(sayso: str, *counts: str) -> None:
    for way in ["on the server, a program", "on the server, a URL", "beside the client"]:
        for count in map(int, counts or (100, 1000)):
            with ExitStack() as stack:
                measure(stack, sayso, count, way)


if __name__ == "__main__":
    main(*sys.argv[1:])
