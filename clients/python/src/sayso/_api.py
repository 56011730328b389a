"""The server's routes, written once for both clients."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, Self, TypeVar, Unpack, cast, overload

from ._guard import UnsentReceipt, log_unsent
from ._json import digest, given
from ._requests import GrantOptions, Terms, action_request, check_options, entity, question
from ._transport import Transport, segment
from .records import (
    Action,
    ActionState,
    Approval,
    Claims,
    Envelope,
    Evaluation,
    Grant,
    Killed,
    Lease,
    Money,
    Receipt,
    Rejection,
    Report,
    Revoked,
    Simulation,
    Waiting,
)

if TYPE_CHECKING:
    from ._clients import AsyncSayso, Sayso

P = ParamSpec("P")
T = TypeVar("T")
Context = dict[str, Any] | None


class operation(Generic[P, T]):
    """A method that blocks on a `Sayso`, and is awaited on an `AsyncSayso`."""

    def __init__(self, method: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]) -> None:
        self.method = method

    @overload
    def __get__(self, client: None, owner: type) -> Self: ...
    @overload
    def __get__(self, client: "Sayso", owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, client: "AsyncSayso", owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    def __get__(self, client: "Api | None", owner: type) -> Any:
        return self if client is None else client._expose(self.method.__get__(client))


class Api(ABC):
    _open: Callable[[str | None, str | None, float], Transport]

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        timeout: float = 10,
        on_unsent_receipt: Callable[[UnsentReceipt], None] = log_unsent,
    ) -> None:
        """`url` and `token` default to SAYSO_URL and SAYSO_TOKEN. `timeout` is the seconds of one try."""
        self._transport = self._open(url, token, timeout)
        self._get = functools.partial(self._transport.call, "GET")
        self._post = functools.partial(self._transport.call, "POST")
        self._on_unsent_receipt = on_unsent_receipt

    @staticmethod
    @abstractmethod
    def _expose(function: Callable[..., Coroutine[Any, Any, Any]]) -> Any: ...

    @operation
    async def close(self) -> None:
        """Closes the connections."""
        await self._transport.close()

    @operation
    async def evaluate(
        self, subject: str, action: str, resource: str, *, input: Any = None, context: Context = None
    ) -> Evaluation:
        """Whether the subject may take the action now. One that needs approval is not allowed."""
        asked = question(entity(subject), action, entity(resource), input, context)
        reply = await self._post("authz/v1/evaluation", asked)
        why = reply.get("context", {})
        return Evaluation(reply["decision"] is True, why.get("reason"), why.get("reason_user", {}).get("en"))

    @operation
    async def search_resources(
        self, subject: str, action: str, resource_type: str, *, context: Context = None
    ) -> list[str]:
        """The ids of the resources on which the subject may take the action."""
        asked = question(entity(subject), action, {"type": resource_type}, None, context)
        return await self._search("resource", asked, "id")

    @operation
    async def search_subjects(
        self, subject_type: str, action: str, resource: str, *, context: Context = None
    ) -> list[str]:
        """The ids of the users or agents that may take the action."""
        asked = question({"type": subject_type}, action, entity(resource), None, context)
        return await self._search("subject", asked, "id")

    @operation
    async def search_actions(self, subject: str, resource: str, *, context: Context = None) -> list[str]:
        """The actions that the subject may take on the resource."""
        asked = question(entity(subject), None, entity(resource), None, context)
        return await self._search("action", asked, "name")

    async def _search(self, sought: str, asked: dict[str, Any], member: str) -> list[str]:
        found: list[str] = []
        token = ""
        while True:
            reply = await self._post(f"authz/v1/search/{sought}", asked | {"page": {"token": token}})
            found += (result[member] for result in reply["results"])
            if not (token := reply["page"]["next_token"]):
                return found

    @operation
    async def simulate(
        self,
        action: str,
        resource: str,
        *,
        effects: list[str],
        input: Any = None,
        spend: Money | None = None,
        **terms: Unpack[Terms],
    ) -> Simulation:
        """Makes every check of an action, limits included, and stores nothing."""
        body = action_request(action, resource, effects, input, spend, terms)
        return cast(Simulation, await self._post("actions/simulate", body))

    @operation
    async def request(
        self,
        action: str,
        resource: str,
        *,
        effects: list[str],
        input: Any = None,
        spend: Money | None = None,
        **terms: Unpack[Terms],
    ) -> ActionState:
        """Stores and decides an action, and runs nothing."""
        body = action_request(action, resource, effects, input, spend, terms)
        return cast(ActionState, await self._post("actions", body))

    @operation
    async def inspect(self, action_id: str, *, wait: float = 0) -> ActionState:
        """Where an action stands, once it is no longer pending or `wait` seconds have passed."""
        reply = await self._get(f"actions/{segment(action_id)}", query={"wait": wait}, wait=wait)
        return cast(ActionState, reply)

    @operation
    async def lease(self, action_id: str) -> Lease:
        """The right to consume an action. For executors that are not its agent; an agent has guards."""
        return cast(Lease, await self._post(f"actions/{segment(action_id)}/lease", repeatable=False))

    @operation
    async def consume(self, lease_id: str, executor: str) -> Action:
        """Spends a lease. The effect may run only if this returns, and only as the action that it gives."""
        path = f"leases/{segment(lease_id)}/consume"
        return cast(Action, (await self._post(path, {"executor": executor}, repeatable=False))["action"])

    @operation
    async def receipt(self, lease_id: str, report: Report) -> Receipt:
        """Records how an effect ended."""
        return cast(Receipt, await self._post(f"leases/{segment(lease_id)}/receipt", report))

    @operation
    async def approvals(self) -> list[Waiting]:
        """All that waits for the caller's vote."""
        found: list[Waiting] = []
        after = None
        while True:
            page = await self._get("approvals", query=given(after=after))
            found += page["data"]
            if not (after := page.get("next")):
                return found

    @operation
    async def approve(
        self, action_id: str, *, until: int | None = None, binding_digest: str | None = None
    ) -> Approval | None:
        """Votes yes. Gives None while more votes are needed."""
        body = given(approvedUntil=until, bindingDigest=binding_digest)
        reply = await self._post(f"actions/{segment(action_id)}/approve", body)
        return cast(Approval, reply) if "approvalId" in reply else None

    @operation
    async def reject(self, action_id: str, reason: str) -> Rejection:
        """Says no, for good."""
        path = f"actions/{segment(action_id)}/reject"
        return cast(Rejection, await self._post(path, {"reason": reason}, repeatable=False))

    @operation
    async def delegate(
        self,
        agent_id: str,
        *,
        scopes: list[str],
        effects: list[str],
        resource_types: list[str],
        expires_at: int,
        **more: Unpack[GrantOptions],
    ) -> Grant:
        """Grants an agent some of the caller's authority, or some of the grant `parent_id`."""
        check_options(more, GrantOptions)
        body = given(
            subjectAgentId=agent_id,
            scopes=scopes,
            effects=effects,
            resourceTypes=resource_types,
            expiresAt=expires_at,
            resourceIds=more.get("resource_ids"),
            spendLimit=more.get("spend_limit"),
            parentDelegationId=more.get("parent_id"),
            userId=more.get("user_id"),
        )
        return cast(Grant, await self._post("delegations", body, repeatable=False))

    @operation
    async def delegations(self, agent_id: str | None = None) -> list[Grant]:
        """The grants that the caller may see, dead ones too."""
        return cast(list[Grant], (await self._get("delegations", query=given(agent=agent_id)))["data"])

    @operation
    async def revoke(self, delegation_id: str) -> Revoked:
        """Revokes a grant and all below it."""
        return cast(Revoked, await self._transport.call("DELETE", f"delegations/{segment(delegation_id)}"))

    @operation
    async def sign_handoff(
        self,
        agent_id: str,
        *,
        delegation_id: str,
        audience: str,
        action: str,
        input: Any,
        scopes: list[str],
        expires_at: int,
        spend_limit: Money | None = None,
        parent_action_id: str | None = None,
        parent: Claims | None = None,
    ) -> Envelope:
        """Passes a task to another agent. Only the input's digest is sent."""
        body = given(
            subjectAgentId=agent_id,
            delegationId=delegation_id,
            audience=audience,
            action=action,
            inputDigest=digest(input),
            scopes=scopes,
            expiresAt=expires_at,
            spendLimit=spend_limit,
            parentActionId=parent_action_id,
            parent=parent,
        )
        return cast(Envelope, await self._post("handoffs", body))

    @operation
    async def verify_handoff(self, envelope: Envelope, audience: str) -> Claims:
        """Accepts a handoff, once. Compare the claims' `inputDigest` with `digest(input)`."""
        body = {"envelope": envelope, "audience": audience}
        return cast(Claims, await self._post("handoffs/verify", body, repeatable=False))

    @operation
    async def kill(self, agent_id: str, reason: str | None = None) -> Killed:
        """Stops an agent, and revokes what it holds. For admins."""
        return cast(Killed, await self._post(f"agents/{segment(agent_id)}/kill", given(reason=reason)))

    @operation
    async def restore(self, agent_id: str, reason: str | None = None) -> bool:
        """Clears an agent's kill switch, and says whether it was set. For admins."""
        # A second try could lift a kill that came after the first.
        path = f"agents/{segment(agent_id)}/restore"
        return (await self._post(path, given(reason=reason), repeatable=False))["restored"] is True
