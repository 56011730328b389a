"""The guard on a network that loses things."""

import http.client
import json
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pytest
from conftest import World, in_an_hour, person, token

from sayso import AlreadyRan, Pending, Sayso, Unreachable

FAULTS = ["lose", "cut", "502", "twice", "block"]


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("at", range(4), ids=["request", "wait", "start", "receipt"])
def test_one_fault_at_any_step_still_pays_exactly_once(world: World, at: int, fault: str) -> None:
    refund = world.refund(world.client(plan="pass," * at + f"{fault},pass"), wait=60)
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(refund, 12000)
        while not any("wait=" in request for request in world.requests()):
            assert not waiting.done()
        world.approve_when_asked()
        assert waiting.result() == "re_1"
    assert len(world.requests()) > (3 if fault == "twice" else 4)
    assert (world.paid, world.statuses(), world.unsent) == ([(12000, None)], ["succeeded"], [])


@pytest.mark.parametrize("plan", ["lose,pass", "lose,lose,pass,lose,pass", "twice", "502,cut,pass"])
def test_a_lost_reply_to_an_allowed_start_makes_one_action(world: World, plan: str) -> None:
    assert world.refund(world.client(plan=plan))(1) == "re_1"
    assert (world.paid, world.statuses()) == ([(1, None)], ["succeeded"])


def test_racing_calls_that_all_lose_replies_pay_once(world: World) -> None:
    refund = world.refund(world.client(plan="lose,lose,lose,twice")).using(key=world.customer)
    with ThreadPoolExecutor(8) as threads:
        calls = [threads.submit(refund, 1) for _ in range(8)]
    assert sorted(type(call.exception()).__name__ for call in calls) == ["AlreadyRan"] * 7 + ["NoneType"]
    assert (world.paid, world.statuses()) == ([(1, None)], ["succeeded"])


@pytest.mark.parametrize("plan", ["lose", "502", "lose,pass,block"])
def test_with_no_word_that_it_started_it_never_runs(world: World, plan: str) -> None:
    with pytest.raises(Unreachable):
        world.refund(world.client(plan=plan)).using(key=world.customer)(1)
    with pytest.raises(AlreadyRan):
        world.refund().using(key=world.customer)(1)
    assert (world.paid, world.statuses()) == ([], ["running"])


@pytest.mark.parametrize("listens", [False, True], ids=["closed", "silent"])
def test_an_unreachable_server_means_that_it_does_not_run(world: World, listens: bool) -> None:
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        if listens:
            dead.listen()
        client = world.client(url=f"http://127.0.0.1:{dead.getsockname()[1]}", timeout=0.05)
        with pytest.raises(Unreachable) as raised:
            world.refund(client)(1)
    assert world.paid == []
    assert token("agent:bot").strip() not in repr(raised.value)


def test_an_outage_during_the_wait_leaves_it_resumable(world: World) -> None:
    with pytest.raises(Pending) as raised:
        world.refund(world.client(plan="pass,block"), wait=0.2)(12000)
    person("maria").approve(raised.value.action_id)
    assert world.refund().resume(raised.value.action_id) == "re_1"


def test_an_outage_after_the_verdict_leaves_it_resumable(world: World) -> None:
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(world.refund(world.client(plan="pass,pass,block"), wait=60), 12000)
        world.approve_when_asked()
    error = waiting.exception()
    assert isinstance(error, Unreachable) and error.action_id and world.paid == []
    assert world.refund().resume(error.action_id) == "re_1"


def test_an_unsent_receipt_hides_no_result_and_can_be_sent_later(world: World) -> None:
    assert world.refund(world.client(plan="pass,block")).using(key=world.customer)(1) == "re_1"
    with pytest.raises(AlreadyRan):
        world.refund().using(key=world.customer)(1)
    (unsent,) = world.unsent
    assert world.client().receipt(unsent.lease_id, unsent.report)["actionId"] == unsent.action_id
    assert (world.paid, world.statuses()) == ([(1, None)], ["succeeded"])


def test_an_unsent_receipt_hides_no_failure(world: World) -> None:
    with pytest.raises(ZeroDivisionError):
        world.refund(world.client(plan="pass,block"), then=lambda: 1 // 0)(1)
    assert world.unsent[0].report["status"] == "failed"


def test_broken_callbacks_hide_no_result(world: World) -> None:
    def broken(_: object) -> Any:
        raise RuntimeError

    assert world.refund(world.client(on_unsent_receipt=broken), costs=broken)(1) == "re_1"


def test_by_default_an_unsent_receipt_is_logged(caplog: pytest.LogCaptureFixture) -> None:
    world = World(is_async=False)
    with Sayso(token=token("agent:bot")) as client:
        assert world.refund(client, costs=lambda result: [{"amountMinor": -1}])(1) == "re_1"
    assert f"{world.actions()[0]['action']['actionId']} succeeded, but the receipt" in caplog.text


def test_a_grant_is_not_issued_again_after_a_lost_reply(world: World) -> None:
    with pytest.raises(Unreachable):
        world.client("user:maria", "lose,pass").delegate(
            "planner", scopes=["read"], effects=["read"], resource_types=["customer"], expires_at=in_an_hour()
        )
    assert world.requests() == ["POST /api/v1/delegations"]


def test_a_proxy_in_the_environment_is_not_used_for_loopback(monkeypatch: pytest.MonkeyPatch) -> None:
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name)
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{dead.getsockname()[1]}")
        with Sayso() as client:
            assert client.evaluate("agent:bot", "read", "invoice:i1")


@pytest.mark.parametrize(
    ("scheme", "asked"),
    [("https", b"CONNECT sayso.invalid:443 "), ("http", b"POST http://sayso.invalid/api/")],
)
def test_another_host_is_reached_through_the_proxy(
    world: World, scheme: str, asked: bytes, monkeypatch: pytest.MonkeyPatch
) -> None:
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        monkeypatch.setenv(f"{scheme}_proxy", f"http://ann:p%40ss@127.0.0.1:{proxy.getsockname()[1]}")
        monkeypatch.setenv("SAYSO_DANGEROUSLY_UNENCRYPTED", "1")
        with pytest.raises(Unreachable):
            world.client(url=f"{scheme}://sayso.invalid", timeout=0.2).restore("bot")
        proxy.settimeout(5)
        with proxy.accept()[0] as connection:
            head = connection.recv(4096)
    assert head.startswith(asked) and b"Proxy-Authorization: Basic YW5uOnBAc3M=" in head
    assert (b"Bearer" in head) == (scheme == "http")


def test_a_connection_that_the_server_closed_is_not_used_again(world: World) -> None:
    def answer_once() -> None:
        with listener.accept()[0] as connection, connection.makefile("rb") as request:
            request.readline()
            request.read(int(http.client.parse_headers(request).get("Content-Length", 0)))
            connection.sendall(b'HTTP/1.1 200 OK\r\nContent-Length: 16\r\n\r\n{"leaseId": "l"}')

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as threads:
        listener.settimeout(5)
        client = world.client(url=f"http://127.0.0.1:{listener.getsockname()[1]}")
        for _ in range(2):
            answered = threads.submit(answer_once)
            assert client.lease("act_1")["leaseId"] == "l"
            answered.result()
            # An event loop learns of the end in its own time.
            time.sleep(0.1)


def test_an_asyncio_client_that_is_never_closed_says_nothing() -> None:
    use = "asyncio.run(client.evaluate('agent:bot', 'read', 'invoice:i1'))"
    program = f"import asyncio, sayso; client = sayso.AsyncSayso(); {use}; {use}"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stderr == b""


def test_https_needs_a_trusted_authority(
    world: World, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    make = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=sayso -addext"
    subprocess.run([*make.split(), "subjectAltName=IP:127.0.0.1"], cwd=tmp_path, check=True)
    serve = "sayso serve --json --data data --listen 127.0.0.1:0 --tls-cert cert --tls-key key"
    with subprocess.Popen(serve.split(), cwd=tmp_path, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            ready = json.loads(server.stdout.readline())
            settings = {"url": ready["url"], "token": ready["adminToken"]}
            with pytest.raises(Unreachable, match="CERT"):
                world.client(**settings).restore("bot")
            monkeypatch.setenv("SAYSO_CA_FILE", str(tmp_path / "cert"))
            assert world.client(**settings).approvals() == []
        finally:
            server.terminate()


def test_a_forked_process_does_not_use_its_parents_connection() -> None:
    program = """
import os, sayso
client = sayso.Sayso()
def ask(action): return client.evaluate("agent:bot", action, "invoice:i1").allowed
assert ask("read")
is_child = os.fork() == 0
is_right = all(ask("read" if is_child else "burn") == is_child for _ in range(300))
os._exit(not is_right if is_child else not is_right or os.wait()[1] != 0)
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)


def test_no_cause_of_an_error_holds_the_token(world: World) -> None:
    def answer_garbage() -> None:
        with listener.accept()[0] as connection:
            connection.recv(4096)
            connection.sendall(b"garbage\r\n\r\n")

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as threads:
        threads.submit(answer_garbage)
        with pytest.raises(Unreachable) as raised:
            world.client(url=f"http://127.0.0.1:{listener.getsockname()[1]}").lease("act_1")
    causes: list[Any] = [raised.value]
    for cause in causes:
        assert token("agent:bot").strip() not in repr(cause)
        causes += filter(None, [cause.__cause__, cause.__context__])


def test_a_closed_client_runs_nothing(world: World) -> None:
    client = world.client()
    refund = world.refund(client)
    client.close()
    with pytest.raises(RuntimeError, match="closed"):
        refund(1)
    assert world.paid == []
