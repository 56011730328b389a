"""An agent of the OpenAI Agents SDK whose tool waits for a person's verdict.

python agent.py
"""

import asyncio
from typing import Any

from agents import Agent, RunConfig, RunContextWrapper, Runner, ToolCallOutputItem, function_tool
from agents.testing import ScriptedModel, assistant_message, function_call

from sayso import AlreadyRan, AsyncSayso, Money, SaysoError

sayso = AsyncSayso()


def pay(customer: str, amount: int) -> None:
    with open("payments.log", "a") as payments:
        payments.write(f"{customer} {amount}\n")


def tell_the_model(context: RunContextWrapper[Any], error: Exception) -> str:
    if isinstance(error, SaysoError) and not isinstance(error, AlreadyRan):
        return f"Not refunded: {error}"
    return "The refund may have been paid. Do not try it again."


@function_tool(failure_error_function=tell_the_model)
@sayso.guard(
    "refund",
    resource="customer:{customer}",
    effects=["transfer"],
    spend=lambda input: Money(amountMinor=input["amount"], currency="USD"),
    # A model that asks again for the same order makes no second refund.
    key=lambda input: f"refund/{input['order']}",
    wait=600,
)
async def refund(customer: str, order: str, amount: int) -> str:
    """Refunds a customer's order. The amount is in cents."""
    await asyncio.to_thread(pay, customer, amount)
    return f"Refunded {customer}."


# In place of a model's name. It asks for Bob's refund twice, as a real one might.
model = ScriptedModel(
    [
        [function_call("refund", {"customer": "eve", "order": "o1", "amount": 900}, call_id="1")],
        [function_call("refund", {"customer": "bob", "order": "o2", "amount": 12000}, call_id="2")],
        [function_call("refund", {"customer": "bob", "order": "o2", "amount": 12000}, call_id="3")],
        [assistant_message("Done.")],
    ]
)


async def main() -> None:
    agent = Agent(name="Support", model=model, tools=[refund])
    async with sayso:
        result = await Runner.run(agent, "Refund Eve and Bob.", run_config=RunConfig(tracing_disabled=True))
    for item in result.new_items:
        if isinstance(item, ToolCallOutputItem):
            print(item.output)


if __name__ == "__main__":
    asyncio.run(main())
