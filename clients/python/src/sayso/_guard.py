"""Running a function at most once, with the input that was approved."""

import functools
import inspect
import logging
import time
import uuid
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import Any, NotRequired, ParamSpec, Protocol, Self, TypedDict, TypeVar, Unpack, cast

from ._errors import AlreadyRan, Denied, NotJson, Pending, SaysoError, Unreachable
from ._json import digest, exact_copy, given
from ._requests import Terms, action_request, check_options
from ._transport import Transport, segment
from .records import ActionState, Money, Report

P = ParamSpec("P")
R_co = TypeVar("R_co", covariant=True)
Input = dict[str, Any]

# Under the time after which proxies commonly close a silent connection.
_LONGEST_POLL = 25
_LONGEST_ERROR = 8192
_log = logging.getLogger("sayso")


class Description(TypedDict):
    """How a call becomes an action. The functions are given the call's arguments by name."""

    resource: str | Callable[[Input], str]
    effects: list[str]
    spend: NotRequired[Callable[[Input], Money]]
    key: NotRequired[Callable[[Input], str]]
    costs: NotRequired[Callable[[Any], list[Money]]]
    wait: NotRequired[float]


class Options(Terms, total=False):
    wait: float


class Guarded(Protocol[P, R_co]):
    """A function that runs only when sayso lets it."""

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R_co: ...

    def resume(self, action_id: str) -> R_co:
        """Goes on with an action that was pending, in any process that has this guard and agent."""

    def using(self, **options: Unpack[Options]) -> Self:
        """The same guard with these options."""


@dataclass(frozen=True)
class UnsentReceipt:
    """The function has run, and sayso may not know how it ended. `receipt` sends the report later."""

    action_id: str
    lease_id: str
    report: Report
    cause: BaseException


def log_unsent(unsent: UnsentReceipt) -> None:
    status, cause = unsent.report["status"], type(unsent.cause).__name__
    _log.warning(
        "%s %s, but the receipt of %s was not sent: %s", unsent.action_id, status, unsent.lease_id, cause
    )


@dataclass(frozen=True)
class Guard:
    transport: Transport
    action: str
    description: Description
    function: Callable[..., Any]
    # Calls the function, and awaits it if the client is one that awaits.
    invoke: Callable[[Input], Awaitable[Any]]
    # Makes one of the coroutine functions here into what the client's users call.
    expose: Callable[[Any], Any]
    on_unsent_receipt: Callable[[UnsentReceipt], None]
    options: Options = field(default_factory=Options)

    def __post_init__(self) -> None:
        check_options(self.description, Description)
        if inspect.isgeneratorfunction(self.function) or inspect.isasyncgenfunction(self.function):
            raise TypeError("a generator cannot be guarded, since it would run after its receipt")
        for parameter in self._signature.parameters.values():
            if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.VAR_POSITIONAL):
                raise TypeError(f"`{parameter.name}` cannot be passed by name, as a guard passes arguments")

    @functools.cached_property
    def _signature(self) -> inspect.Signature:
        return inspect.signature(self.function)

    def wrapper(self) -> Any:
        """A real function with the original's signature, since agent frameworks make tools from that."""

        async def call(*args: Any, **kwargs: Any) -> Any:
            return await self._carry_out(self._request(self._bind(*args, **kwargs), self._terms()))

        wrapper = functools.update_wrapper(self.expose(call), self.function)
        vars(wrapper).update(resume=self.expose(self._resume), using=self._using)
        return wrapper

    def _using(self, **options: Unpack[Options]) -> Any:
        return replace(self, options=self.options | options).wrapper()

    def _terms(self) -> Terms:
        return cast(Terms, {name: value for name, value in self.options.items() if name != "wait"})

    def _bind(self, /, *args: Any, **kwargs: Any) -> Input:
        """Every argument by name. Defaults are part of what runs, so they are part of what is approved."""
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        input: Input = {}
        for name, value in bound.arguments.items():
            is_rest = self._signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD
            input.update(value if is_rest else {name: value})
        return cast(Input, exact_copy(input, "input"))

    def _request(self, input: Input, terms: Terms) -> dict[str, Any]:
        described, resource = self.description, self.description["resource"]
        if "key" in described and "key" not in terms:
            terms = terms | {"key": described["key"](input)}
        return action_request(
            self.action,
            resource(input) if callable(resource) else resource.format_map(input),
            described["effects"],
            input,
            described["spend"](input) if "spend" in described else None,
            terms,
        )

    async def _resume(self, action_id: str) -> Any:
        # This guard's own request for the stored input is sent under the stored key. The server then
        # refuses an action that was approved as anything else, such as a cheaper one with that input.
        state = await self._inspect(action_id)
        action = state["action"]
        if "started" in state:
            raise AlreadyRan(
                "already_executed", "the action has already run", action_id, state.get("receipt")
            )
        if action.get("inputExpired"):
            raise _stopped(state)
        try:
            terms = given(
                key=action["idempotencyKey"],
                delegation_id=action["actor"].get("delegationId"),
                context=action.get("context"),
                expires_at=action.get("expiresAt"),
            )
            request = self._request(self._bind(**action.get("input", {})), cast(Terms, terms))
        except (KeyError, TypeError) as error:
            message = "the action was not requested by this guard"
            raise SaysoError("idempotency_conflict", message, action_id) from error
        return await self._carry_out(request, action_id)

    async def _carry_out(self, request: dict[str, Any], action_id: str | None = None) -> Any:
        deadline = time.monotonic() + self.options.get("wait", self.description.get("wait", 0))
        executor = f"python/{uuid.uuid4()}"
        try:
            while (state := await self._start(request, executor))["status"] == "pending":
                action_id = state["action"]["actionId"]
                if not await self._is_decided_by(deadline, action_id):
                    break
        except SaysoError as error:
            error.action_id = error.action_id or action_id
            raise
        if not _is_started_by(state, executor):
            raise _stopped(state)
        return await self._run(state)

    async def _start(self, request: dict[str, Any], executor: str) -> ActionState:
        try:
            reply = await self.transport.call("POST", "actions/start", request | {"executor": executor})
        except AlreadyRan as error:
            # No other call has this executor. If the action started under it, then the reply that said
            # so was lost, and the one run is still this call's to make.
            if error.action_id and not error.receipt:
                state = await self._inspect(error.action_id)
                if _is_started_by(state, executor):
                    return state
            raise
        return cast(ActionState, reply)

    async def _inspect(self, action_id: str, wait: float = 0) -> ActionState:
        path = f"actions/{segment(action_id)}"
        reply = await self.transport.call("GET", path, query={"wait": wait}, wait=wait)
        return cast(ActionState, reply)

    async def _is_decided_by(self, deadline: float, action_id: str) -> bool:
        while (left := deadline - time.monotonic()) > 0:
            try:
                if (await self._inspect(action_id, min(left, _LONGEST_POLL)))["status"] != "pending":
                    return True
            except Unreachable:
                # The action outlasts a restart of the server, so the wait does too.
                continue
        return False

    async def _run(self, state: ActionState) -> Any:
        action = state["action"]
        try:
            result = await self.invoke(action["input"])
        except Exception as error:
            await self._report(state, "failed", error)
            if isinstance(error, SaysoError):
                # As it is, it would tell the caller that the function did not run.
                message = f"the function ran, and a call to sayso inside it failed: {error}"
                raise AlreadyRan("already_executed", message, action["actionId"]) from error
            raise
        await self._report(state, "succeeded", result)
        return result

    async def _report(self, state: ActionState, status: Any, outcome: Any) -> None:
        """Raises no error of its own: that would hide the outcome, and invite a second run."""
        report, lease_id = Report(status=status), state["lease"]["leaseId"]
        try:
            if status == "failed":
                text = f"{type(outcome).__name__}: {outcome}"[:_LONGEST_ERROR]
                report["error"] = text.encode(errors="replace").decode()
            else:
                report["resultDigest"] = _digest_if_any(outcome)
                if "costs" in self.description:
                    report["costs"] = self.description["costs"](outcome)
            await self.transport.call("POST", f"leases/{segment(lease_id)}/receipt", report)
        except BaseException as cause:
            unsent = UnsentReceipt(state["action"]["actionId"], lease_id, report, cause)
            try:
                self.on_unsent_receipt(unsent)
            except Exception:  # noqa: BLE001
                log_unsent(unsent)
            if not isinstance(cause, Exception):
                raise


def _digest_if_any(result: Any) -> str | None:
    try:
        return digest(result)
    except NotJson:
        return None


def _is_started_by(state: ActionState, executor: str) -> bool:
    return state["status"] == "running" and state["started"]["executor"] == executor


def _stopped(state: ActionState) -> SaysoError:
    status, decision, action_id = state["status"], state["decision"], state["action"]["actionId"]
    reason = decision.get("reason", status)
    if status == "pending":
        return Pending(reason, decision.get("message", "the action waits for approval"), action_id)
    if status == "rejected":
        return Denied("rejected", f"the action was rejected: {state['rejection']['reason']}", action_id)
    if status == "expired":
        return Denied("expired", "the action or its approval ran out; request it with a new key", action_id)
    if status == "denied":
        return Denied(reason, decision.get("message", f"the action is not allowed: {reason}"), action_id)
    return AlreadyRan("already_executed", "another call started the action", action_id, state.get("receipt"))
