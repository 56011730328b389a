"""What runs is what was approved, whatever the values."""

import collections
import datetime
import decimal
import hashlib
import http
import math
import random
from typing import Any

import pytest
import rfc8785
from conftest import World, person

from sayso import NotJson, Pending, digest

CIRCLE: list[Any] = []
CIRCLE.append(CIRCLE)
CHANGED = [
    math.nan,
    math.inf,
    2**53,
    -(10**30),
    decimal.Decimal("0.10"),
    (1, 2),
    {1, 2},
    b"secret",
    datetime.date(2027, 1, 2),
    datetime.datetime(2027, 1, 2, tzinfo=datetime.UTC),
    http.HTTPMethod.GET,
    http.HTTPStatus.OK,
    collections.OrderedDict(a=1),
    {1: "a", "1": "b"},
    "secret\ud800",
    {"\ud800": 1},
    CIRCLE,
]
KEPT: list[Any] = [
    2**53 - 1,
    1.0,
    -0.0,
    0.1 + 0.2,
    1e20,
    1e300,
    5e-324,
    True,
    None,
    "",
    "e\u0301\0\u2028😀",
    {},
    [],
]


def test_a_value_that_json_would_change_is_refused_before_anything_is_sent(world: World) -> None:
    refund = world.refund(world.client(plan="pass"))
    for value in CHANGED:
        with pytest.raises(NotJson, match=r"`input\.note\.items\[0\]") as raised:
            refund(1, {"items": [value]})
        assert "secret" not in str(raised.value)
    assert (world.requests(), world.paid) == ([], [])


def test_every_other_value_runs_as_it_was_given_and_shown(world: World) -> None:
    refund = world.refund()
    with pytest.raises(Pending) as raised:
        refund(12000, KEPT)
    shown = person("maria").inspect(raised.value.action_id)["action"]
    person("maria").approve(raised.value.action_id)
    refund.resume(raised.value.action_id)
    assert repr(world.paid[0][1]) == repr(shown["input"]["note"]) == repr(KEPT)
    assert digest(shown["input"]) == shown["inputDigest"]


def test_digests_order_members_as_the_server_does(world: World) -> None:
    input = {key: 1 for key in ["b", "B", "10", "9", "\uff5e", "😀", ""]}
    simulated = world.client().simulate("read", "customer:c1", effects=["read"], input=input)
    assert simulated["action"]["inputDigest"] == digest(input)


def test_the_quick_digest_is_the_canonical_one() -> None:
    chance = random.Random(1)
    floats = [chance.uniform(-10, 10) * 10.0**power for power in range(-9, 24) for _ in range(50)]
    texts = [chr(code) for code in [*range(0x100), 0x2028, 0xFFFF, 0x10000]]
    for value in [*KEPT, *floats, 1e-4, 9.999e-5, texts, dict.fromkeys(reversed(texts[:0x80]), 0.5)]:
        assert digest(value) == hashlib.sha256(rfc8785.dumps(value)).hexdigest()


def test_a_result_that_json_would_change_is_returned_and_has_no_digest(world: World) -> None:
    refund = world.refund(then=lambda: CHANGED[len(world.paid) - 1])
    assert all(refund(1) is value for value in CHANGED)
    receipts = [state["receipt"] for state in world.actions()]
    assert [(one["status"], "resultDigest" in one) for one in receipts] == [("succeeded", False)] * len(
        CHANGED
    )
