"""Everything but the guard."""

import os
import subprocess
from typing import Any

import httpx
import pytest
from conftest import World, in_an_hour, person

from sayso import AlreadyRan, Denied, Evaluation, Money, Pending, Sayso, SaysoError, digest


def test_evaluate(world: World) -> None:
    client = world.client()
    assert client.evaluate("agent:bot", "refund", "customer:c1", input={"amount": 1})
    asked = client.evaluate("agent:bot", "refund", "customer:c1", input={"amount": 5001})
    assert not asked
    assert asked == Evaluation(False, "approval_required", "Finance must approve.")
    with pytest.raises(ValueError, match="type:id"):
        client.evaluate("bot", "read", "customer:c1")
    with pytest.raises(SaysoError) as raised:
        world.client(token="wrong").evaluate("agent:bot", "read", "customer:c1")
    assert raised.value.code == "invalid_token"


def test_searches_follow_pages(world: World) -> None:
    ids = [f"{number:05}" for number in range(10_001)]
    httpx.post(
        f"{os.environ['SAYSO_URL']}/api/v1/tuples",
        headers={"Authorization": f"Bearer {os.environ['SAYSO_TOKEN']}"},
        json={"write": [f"page:{id}#view@agent:worker" for id in ids]},
        timeout=60,
    ).raise_for_status()
    admin = world.client("user:admin", timeout=60)
    assert admin.search_resources("agent:worker", "view", "page") == ids
    assert admin.search_subjects("agent", "read", "invoice:i1") == ["bot"]
    assert admin.search_actions("agent:bot", "invoice:i2") == ["read"]


def test_simulate_stores_nothing(world: World) -> None:
    client, resource = world.client(), f"customer:{world.customer}"
    assert client.simulate("refund", resource, effects=["write"], input={"amount": 1})["wouldExecute"]
    assert not client.simulate("refund", resource, effects=["write"], input={"amount": 5001})["wouldExecute"]
    assert world.actions() == []


def test_a_quorum_and_the_steps_one_by_one(world: World) -> None:
    bot = world.client()
    asked = bot.request("close", f"customer:{world.customer}", effects=["delete"], input={"why": "moved"})
    action_id = asked["action"]["actionId"]
    assert world.client("user:maria").approve(action_id, binding_digest=asked["bindingDigest"]) is None
    approval = world.client("user:omar").approve(action_id, until=(until := in_an_hour()))
    assert approval and (approval["approvedBy"], approval["approvedUntil"]) == ("omar", until)
    assert bot.inspect(action_id, wait=5)["status"] == "ready"
    lease_id = bot.lease(action_id)["leaseId"]
    assert bot.consume(lease_id, "billing")["input"] == {"why": "moved"}
    with pytest.raises(AlreadyRan):
        bot.consume(lease_id, "billing")
    assert bot.receipt(lease_id, {"status": "succeeded"})["executor"] == "billing"


def test_the_inbox_follows_pages() -> None:
    world = World(is_async=False)
    bot = world.client()
    asked = [bot.request("close", f"customer:{world.customer}", effects=["delete"]) for _ in range(101)]
    assert {one["action"]["actionId"] for one in asked} <= {one["id"] for one in person("omar").approvals()}
    for one in asked:
        person("omar").reject(one["action"]["actionId"], "No")
    bot.close()


def test_a_guard_under_a_grant(world: World) -> None:
    maria, ends = world.client("user:maria"), in_an_hour()
    root = maria.delegate(
        "planner",
        scopes=["refund"],
        effects=["transfer"],
        resource_types=["customer"],
        expires_at=ends,
        spend_limit=Money(amountMinor=20000, currency="USD"),
    )
    child = world.client("agent:planner").delegate(
        "worker",
        parent_id=root["delegationId"],
        scopes=["refund"],
        effects=["transfer"],
        resource_types=["customer"],
        resource_ids=[world.customer],
        expires_at=ends,
        spend_limit=Money(amountMinor=15000, currency="USD"),
    )
    worker = world.client("agent:worker")
    refund = world.refund(worker).using(delegation_id=child["delegationId"])
    with pytest.raises(Pending) as waiting:
        refund(12000)
    person("omar").approve(waiting.value.action_id)
    world.refund(worker).resume(waiting.value.action_id)
    with pytest.raises(Denied) as over:
        refund(4000)
    assert over.value.headroom == {"remaining": 3000, "currency": "USD"}
    assert child | {"spent": {"amountMinor": 12000, "currency": "USD"}} in maria.delegations("worker")
    assert maria.revoke(root["delegationId"])["revoked"] == 2
    with pytest.raises(Denied) as revoked:
        refund(1)
    assert (revoked.value.code, world.paid) == ("delegation_inactive", [(12000, None)])


def test_a_bound_of_none_does_not_widen_a_grant() -> None:
    missing: Any = None
    with pytest.raises(ValueError, match="resource_ids"):
        person("maria").delegate(
            "planner",
            scopes=["a"],
            effects=["a"],
            resource_types=["a"],
            expires_at=in_an_hour(),
            resource_ids=missing,
        )


def test_a_handoff_is_accepted_once(world: World) -> None:
    ends, task = in_an_hour(), {"to": "ann", "Amount": 1.5}
    grant = person("maria").delegate(
        "planner", scopes=["send"], effects=["send"], resource_types=["mail"], expires_at=ends
    )
    envelope = world.client("agent:planner").sign_handoff(
        "worker",
        delegation_id=grant["delegationId"],
        audience="mail",
        action="send",
        input=task,
        scopes=["send"],
        expires_at=ends,
    )
    worker = world.client("agent:worker")
    assert worker.verify_handoff(envelope, "mail")["inputDigest"] == digest(task)
    with pytest.raises(SaysoError) as raised:
        worker.verify_handoff(envelope, "mail")
    assert raised.value.code == "handoff_replayed"


def test_kill_and_restore(world: World) -> None:
    admin = world.client("user:admin")
    token = subprocess.check_output(["sayso", "token", "create", "agent:rogue"], text=True)
    refund = world.refund(world.client(token=token), then=lambda: Sayso().kill("rogue", "In a loop"))
    # The kill takes its token, and so its receipt, but not its result.
    assert refund(1)["running"][0].startswith("act_")
    with pytest.raises(SaysoError):
        refund(1)
    assert (len(world.paid), len(world.unsent)) == (1, 1)
    assert [admin.restore("rogue"), admin.restore("rogue")] == [True, False]


def test_no_id_leads_to_another_route(world: World) -> None:
    admin = world.client("user:admin")
    for id in ("", ".", ".."):
        with pytest.raises(ValueError, match="id"):
            admin.kill(id)
    for id in ("x/..", "kill?", "kill#", "%2e"):
        with pytest.raises(SaysoError):
            admin.kill(id)
    assert admin.evaluate("agent:bot", "read", "invoice:i1")


def test_a_token_crosses_no_network_in_the_clear(monkeypatch: pytest.MonkeyPatch) -> None:
    with pytest.raises(ValueError, match="in the clear"):
        Sayso("http://sayso.invalid", "token")
    monkeypatch.setenv("SAYSO_DANGEROUSLY_UNENCRYPTED", "1")
    Sayso("http://sayso.invalid", "token").close()


def test_bad_settings_are_named_and_not_quoted() -> None:
    for url in ("127.0.0.1:7296", "", "http://me:secret@127.0.0.1", "http://127.0.0.1/?secret"):
        with pytest.raises(ValueError, match="URL must be like"):
            Sayso(url)
    # An empty token does not fall back to the one in the environment, which may be another's.
    for token in ("", "sec\nret", "sécret"):
        with pytest.raises(ValueError, match="^pass a `token`[^é]*$"):
            Sayso(token=token)
