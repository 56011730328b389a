"""Requests a refund and prints its id. Given that id, pays it."""

import sys

from sayso import Money, Pending, Sayso

spend = Money(amountMinor=12000, currency="USD")


@Sayso().guard("refund", resource="customer:c1", effects=["transfer"], spend=lambda _: spend)
def refund(amount: int) -> str:
    return f"paid {amount}"


try:
    print(refund.resume(sys.argv[1]) if sys.argv[1:] else refund(12000))
except Pending as pending:
    print(pending.action_id)
