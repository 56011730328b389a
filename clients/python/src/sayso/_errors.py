"""Why a call gave no result."""

from typing import Any

from .records import Headroom, Receipt


class SaysoError(Exception):
    """A refusal. From a guard, every one but `AlreadyRan` means that this call did not run the function."""

    def __init__(
        self,
        code: str,
        message: str,
        action_id: str | None = None,
        receipt: Receipt | None = None,
        headroom: Headroom | None = None,
    ) -> None:
        # Passed on so that it can be pickled, as task queues do.
        super().__init__(code, message, action_id)
        self.code = code
        self.message = message
        self.action_id = action_id
        self.receipt = receipt
        self.headroom = headroom

    def __str__(self) -> str:
        return self.message


class Pending(SaysoError):
    """The action waits for a person. Keep `action_id`, and give it to the guard's `resume`."""

    action_id: str


class Denied(SaysoError):
    """The rules, a person, a limit or the clock said no."""


class AlreadyRan(SaysoError):
    """The action has been started, and will not be again. `receipt` says how it ended, if that is known."""


class Unreachable(SaysoError):
    """No sayso answered, or it could not serve the call."""


class NotJson(ValueError):
    """A value would not come back from JSON as it went in. Nothing was sent."""


def refusal(status: int, body: dict[str, Any]) -> SaysoError:
    kind = SaysoError
    if body["error"] in ("already_executed", "lease_consumed"):
        kind = AlreadyRan
    elif status in (403, 429):
        kind = Denied
    return kind(
        body["error"], body["message"], body.get("actionId"), body.get("receipt"), body.get("headroom")
    )
