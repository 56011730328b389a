"""A LangGraph agent whose large refunds interrupt the graph until a person has approved them.

    python agent.py start THREAD
    python agent.py resume THREAD

On a resume LangGraph runs the interrupted node again from its start, with all of its tool calls.
The key makes each call the same action every time, so each is paid once.
"""

import sys
from typing import Annotated, Any

from langchain_core.messages import AIMessage, HumanMessage, ToolCall, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import InjectedToolCallId, tool
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, interrupt

from sayso import AlreadyRan, Denied, Money, Pending, Sayso

sayso = Sayso()


@sayso.guard(
    "refund",
    resource="customer:{customer}",
    effects=["transfer"],
    spend=lambda input: Money(amountMinor=input["amount"], currency="USD"),
)
def pay(customer: str, amount: int) -> str:
    with open("payments.log", "a") as payments:
        payments.write(f"{customer} {amount}\n")
    return f"Refunded {customer}."


@tool
def refund(
    customer: str, amount: int, call_id: Annotated[str, InjectedToolCallId], config: RunnableConfig
) -> str:
    """Refunds a customer. The amount is in cents."""
    pay_once = pay.using(key=f"{config['configurable']['thread_id']}/{call_id}")
    while True:
        try:
            return pay_once(customer, amount)
        except Pending as pending:
            # What the graph is resumed with is ignored: the verdict is sayso's to give.
            interrupt(pending.action_id)
        except AlreadyRan as ran:
            outcome = ran.receipt["status"] if ran.receipt else "unknown"
            return f"The refund of {customer} was made earlier, and its outcome is: {outcome}."
        except Denied as denied:
            return f"Did not refund {customer}: {denied}"


def model(state: MessagesState) -> MessagesState:
    """A script, in place of `your_model.bind_tools([refund]).invoke(state["messages"])`."""
    if results := [message.text for message in state["messages"] if isinstance(message, ToolMessage)]:
        return {"messages": [AIMessage("\n".join(results))]}
    calls = [
        ToolCall(name="refund", args={"customer": "ann", "amount": 2000}, id="call_1"),
        ToolCall(name="refund", args={"customer": "bob", "amount": 12000}, id="call_2"),
    ]
    return {"messages": [AIMessage("", tool_calls=calls)]}


def main(command: str, thread: str) -> None:
    graph = StateGraph(MessagesState)
    graph.add_node(model)
    graph.add_node("tools", ToolNode([refund]))
    graph.add_edge(START, "model")
    graph.add_conditional_edges("model", tools_condition)
    graph.add_edge("tools", "model")

    given: Any = (
        Command(resume=True) if command == "resume" else {"messages": [HumanMessage("Refund Ann and Bob.")]}
    )
    with SqliteSaver.from_conn_string("threads.sqlite") as threads:
        state = graph.compile(checkpointer=threads).invoke(given, {"configurable": {"thread_id": thread}})
    if "__interrupt__" in state:
        print("Waiting for approval:", state["__interrupt__"][0].value)
    else:
        print(state["messages"][-1].text)


if __name__ == "__main__":
    main(*sys.argv[1:])
