"""The bodies of requests."""

import uuid
from collections.abc import Mapping
from typing import Any, TypedDict

from ._json import exact_copy, given
from .records import Money


class Terms(TypedDict, total=False):
    """What may differ between two requests for the same thing."""

    key: str
    delegation_id: str
    context: dict[str, Any]
    expires_at: int


class GrantOptions(TypedDict, total=False):
    resource_ids: list[str]
    spend_limit: Money
    parent_id: str
    user_id: str


def check_options(options: Mapping[str, object], known: type) -> None:
    """A key that is misspelt or None by mistake would pay twice, and such a bound would be no bound."""
    for name, value in options.items():
        if name not in known.__annotations__:
            raise TypeError(f"there is no option `{name}`")
        if value is None or value == "":
            raise ValueError(f"`{name}` is empty; leave it out if there is none")


def entity(name: str) -> dict[str, str]:
    kind, colon, id = name.partition(":")
    if not colon:
        raise ValueError("a subject or a resource is written `type:id`")
    return {"type": kind, "id": id}


def action_request(
    action: str, resource: str, effects: list[str], input: Any, spend: Money | None, terms: Terms
) -> dict[str, Any]:
    check_options(terms, Terms)
    return given(
        action=action,
        resource=entity(resource),
        effects=effects,
        input=input,
        spend=spend,
        # With a key, sending the request again makes no second action.
        idempotencyKey=terms["key"] if "key" in terms else str(uuid.uuid4()),
        delegationId=terms.get("delegation_id"),
        context=exact_copy(terms.get("context"), "context"),
        expiresAt=terms.get("expires_at"),
    )


def question(
    subject: dict[str, str], action: str | None, resource: dict[str, str], input: Any, context: Any
) -> dict[str, Any]:
    return given(
        subject=subject,
        action=None if action is None else {"name": action},
        resource=resource,
        context={**(context or {}), **given(input=input)},
    )
