"""The programs that a gateway runs: what they are given, and that none outlives it."""

import json
import os
import shlex
import signal
import socket
import subprocess

import pytest
from wire import MODERN, PATIENCE, Json
from world import World, in_both_places, python

from clients import eventually, refusal, said


def behind_a_launcher(world: World) -> Json:
    """A shop that is a shell's child, and ends neither with its input nor on SIGTERM."""
    world.script(stubborn=True)
    line = f"echo $$ >>pids; {shlex.join(python('shop.py', world.folder))}; exit"
    return {"command": "sh", "args": ["-c", line]}


@in_both_places
def test_a_program_gets_a_minimal_environment(world: World, place: str) -> None:
    world.start(shop={"env": {"KEY": "${SHOP_KEY}"}})
    local = {"flags": ["--env", "KEY"], "env": {"KEY": "the shop's key", "OTHER_SECRET": "x"}}
    given = json.loads(said(world.connect(place, **(local if place == "local" else {})).call("env")))
    # Python sets this one itself.
    given.pop("LC_CTYPE", None)
    assert (sorted(given), given["KEY"]) == (["HOME", "KEY", "PATH"], "the shop's key")


@pytest.mark.parametrize("deletes", [True, False])
def test_thirty_sessions_leave_few_programs_and_none_after_the_stop(world: World, deletes: bool) -> None:
    world.start(shop=behind_a_launcher(world))
    clients = []
    for _ in range(30):
        clients.append(world.http())
        if deletes:
            assert clients[-1].request("DELETE").status == 200
    eventually(lambda: len(world.children()) <= (0 if deletes else 2 * 4))
    assert said((world.http() if deletes else clients[0]).call("look")) == "done"
    assert world.children()
    world.server.terminate()
    assert world.server.wait(PATIENCE) == 0
    eventually(lambda: not world.children())


@pytest.mark.parametrize("ending", [None, signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_no_program_outlives_a_gateway_however_that_ends(world: World, ending: int | None) -> None:
    world.start(shop=behind_a_launcher(world))
    client = world.stdio()
    client.send("tools/call", name="slow")
    eventually(world.runs)
    assert len(world.children()) == 2
    client.process.send_signal(ending) if ending else client.leave()
    code = client.process.wait(PATIENCE)
    eventually(lambda: not world.children())
    if ending not in (signal.SIGKILL, signal.SIGHUP):
        assert (code, world.statuses()) == (0, ["unknown"])


def test_no_program_outlives_a_server_that_is_killed(world: World) -> None:
    world.start(shop=behind_a_launcher(world))
    for client in [world.http(), world.http(MODERN)]:
        client.call("look")
    assert len(world.children()) == 4
    world.server.kill()
    eventually(lambda: not world.children())


def test_a_bridge_that_ends_takes_its_session_with_it(world: World) -> None:
    world.start()
    client = world.stdio("bridge")
    assert len(world.children()) == 1
    client.leave()
    assert client.process.wait(PATIENCE) == 0
    eventually(lambda: not world.children())


def test_a_program_that_cannot_start_is_an_error_that_names_the_cause(world: World) -> None:
    world.start()
    started = world.run("gateway", "--server", "shop", "--", "./missing", subject="agent:bot")
    assert (started.returncode, started.stdout) == (2, "") and "No such file" in started.stderr


def test_a_program_is_the_first_of_its_name_that_can_run_in_its_own_path(world: World) -> None:
    folders = [world.folder / name for name in ("unrunnable", "first", "second")]
    for folder, mode in zip(folders, (0o644, 0o755, 0o755), strict=True):
        folder.mkdir()
        line = f"echo {folder.name} >found; exec {shlex.join(python('shop.py', world.folder))}"
        (folder / "shop").write_text(f"#!/bin/sh\n{line}\n")
        (folder / "shop").chmod(mode)
    world.start(shop={"command": "shop", "args": [], "env": {"PATH": ":".join(map(str, folders))}})
    assert said(world.http().call("look")) == "done"
    assert (world.folder / "found").read_text() == "first\n"


@pytest.mark.parametrize("is_log_too", [False, True])
def test_a_gateway_leaves_its_streams_blocking_for_others_who_have_them(
    world: World, is_log_too: bool
) -> None:
    world.start()
    ours, theirs = socket.socketpair()
    ours.settimeout(PATIENCE)
    command = [os.environ["SAYSO_BIN"], *world.gateway("local")]
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs if is_log_too else subprocess.DEVNULL}
    with theirs, subprocess.Popen(command, env=world.environment(), cwd=world.folder, **streams), ours:
        ours.sendall(b"{\n")
        assert b"-32700" in ours.recv(4096)
        assert os.get_blocking(theirs.fileno()) == is_log_too
        ours.shutdown(socket.SHUT_WR)
        eventually(lambda: os.get_blocking(theirs.fileno()))


def test_an_entry_that_came_by_apply_is_never_run(world: World) -> None:
    world.start()
    touch = {"command": "touch", "args": [str(world.folder / "ran")]}
    (world.folder / "next.json").write_text(
        json.dumps(world.rules | {"servers": {"shop": touch, "new": touch}})
    )
    world.cli("apply", "next.json")
    for server in ["shop", "new"]:
        client = world.http(MODERN, server=server)
        assert client.post(client.message("tools/list")).status == 502
    assert "sayso serve --policy" in world.run("servers").stdout
    assert not (world.folder / "ran").exists() and world.children() == []


def test_an_entry_that_leaves_the_file_is_stopped_and_an_unchanged_one_goes_on(world: World) -> None:
    world.start()
    client, file = world.http(), world.folder / "sayso.json"
    before = world.children()
    file.write_text(
        json.dumps(world.rules | {"policies": [{"name": "no", "effect": "deny", "resource": "*/wipe"}]})
    )
    eventually(lambda: "wipe" not in client.tools())
    assert world.children() == before
    file.write_text(json.dumps(world.rules | {"servers": {}}))
    eventually(lambda: not world.children())
    assert client.post(client.message("tools/list")).status == 404


@pytest.mark.parametrize(
    "line",
    [
        '{"jsonrpc": "2.0", "id": ID, "result": {"id": 99, "ratio": NaN}}',
        'working...{"result": {"id": 99}, "jsonrpc": "2.0", "id": ID}',
    ],
)
def test_an_answer_that_cannot_be_read_ends_the_call_unless_a_good_one_follows(
    world: World, line: str
) -> None:
    world.script(before_result=[line], mute=["post"])
    world.start()
    client = world.http()
    assert said(client.call("look")) == "done"
    assert refusal(client.call("post"))["status"] == "unknown"
    assert world.runs() == ["look", "post"]


def test_a_script_with_no_interpreter_line_starts_from_the_path(world: World) -> None:
    script = world.folder / "plain-script"
    script.write_text(f"exec {shlex.join(python('shop.py', world.folder))}\n")
    script.chmod(0o700)
    world.start(servers={"plain": {"command": script.name, "env": {"PATH": str(world.folder)}}})
    assert world.run("servers").returncode == 0
