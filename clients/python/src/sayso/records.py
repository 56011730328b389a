"""The server's records, with the members that they have in JSON. Times are Unix milliseconds."""

from dataclasses import dataclass
from typing import Any, Literal, NotRequired, TypedDict

Status = Literal[
    "denied", "pending", "rejected", "expired", "ready", "running", "succeeded", "failed", "unknown"
]


@dataclass(frozen=True)
class Evaluation:
    """A decision and nothing more. It is true just if it allows."""

    allowed: bool
    reason: str | None = None
    message: str | None = None

    def __bool__(self) -> bool:
        return self.allowed


class Money(TypedDict):
    amountMinor: int
    currency: str


class Headroom(TypedDict):
    remaining: int
    currency: NotRequired[str]
    freesAt: NotRequired[int]


class Resource(TypedDict):
    type: str
    id: str


class Actor(TypedDict):
    agentId: str
    userId: NotRequired[str]
    delegationId: NotRequired[str]


class Action(TypedDict):
    actionId: str
    actor: Actor
    action: str
    resource: Resource
    effects: list[str]
    createdAt: int
    inputDigest: str
    input: NotRequired[Any]
    inputExpired: NotRequired[bool]
    spend: NotRequired[Money]
    expiresAt: NotRequired[int]
    idempotencyKey: NotRequired[str]
    context: NotRequired[dict[str, Any]]


class Decision(TypedDict):
    kind: Literal["allow", "deny"]
    decisionId: str
    reason: NotRequired[str]
    message: NotRequired[str]
    requestable: NotRequired[bool]


class Approval(TypedDict):
    approvalId: str
    actionId: str
    bindingDigest: str
    approvedBy: str
    approvedAt: int
    approvedUntil: int


class Rejection(TypedDict):
    rejectionId: str
    actionId: str
    rejectedBy: str
    rejectedAt: int
    reason: str


class Lease(TypedDict):
    leaseId: str
    actionId: str
    expiresAt: int
    consumedAt: NotRequired[int]


class Started(TypedDict):
    executor: str
    startedAt: int
    deadline: int


class Report(TypedDict):
    """How an effect ended. A `resultDigest` of None says that the result has none."""

    status: Literal["succeeded", "failed"]
    resultDigest: NotRequired[str | None]
    error: NotRequired[str]
    costs: NotRequired[list[Money]]


class Receipt(TypedDict):
    receiptId: str
    actionId: str
    leaseId: str
    executor: str
    status: Literal["succeeded", "failed"]
    startedAt: int
    completedAt: int
    resultDigest: NotRequired[str]
    error: NotRequired[str]
    costs: NotRequired[list[Money]]
    overrun: NotRequired[bool]
    late: NotRequired[bool]


class ActionState(TypedDict):
    status: Status
    action: Action
    decision: Decision
    bindingDigest: str
    waitsUntil: NotRequired[int]
    approval: NotRequired[Approval]
    rejection: NotRequired[Rejection]
    lease: NotRequired[Lease]
    started: NotRequired[Started]
    receipt: NotRequired[Receipt]


class Waiting(ActionState):
    id: str
    kind: str


class Simulation(TypedDict):
    action: Action
    decision: Decision
    bindingDigest: str
    wouldExecute: bool


class Grant(TypedDict):
    delegationId: str
    issuerAgentId: str
    subjectAgentId: str
    scopes: list[str]
    effects: list[str]
    resourceTypes: list[str]
    issuedAt: int
    expiresAt: int
    depth: int
    userId: NotRequired[str]
    resourceIds: NotRequired[list[str]]
    spendLimit: NotRequired[Money]
    spent: NotRequired[Money]
    parentDelegationId: NotRequired[str]
    revokedAt: NotRequired[int]


class Revoked(TypedDict):
    revoked: int
    delegationIds: list[str]
    running: list[str]


class Claims(TypedDict):
    handoffId: str
    audience: str
    issuerAgentId: str
    subjectAgentId: str
    userId: str
    delegationId: str
    action: str
    inputDigest: str
    scopes: list[str]
    issuedAt: int
    expiresAt: int
    spendLimit: NotRequired[Money]
    parentActionId: NotRequired[str]


class Envelope(TypedDict):
    algorithm: str
    claims: Claims
    keyId: str
    signature: str


class KillSwitch(TypedDict):
    agentId: str
    activatedAt: int
    activatedBy: str
    reason: str


class Cleanup(TypedDict):
    source: str
    status: Literal["fulfilled", "rejected"]
    revoked: NotRequired[int]
    error: NotRequired[str]


class Killed(TypedDict):
    killSwitch: KillSwitch
    results: list[Cleanup]
    running: list[str]
