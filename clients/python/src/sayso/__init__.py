"""Guard an agent's functions with a sayso server: decided, approved if need be, and run at most once."""

from ._clients import AsyncSayso, Sayso
from ._errors import AlreadyRan, Denied, NotJson, Pending, SaysoError, Unreachable
from ._guard import Guarded, UnsentReceipt
from ._json import digest
from .records import Evaluation, Money

__all__ = [
    "AlreadyRan",
    "AsyncSayso",
    "Denied",
    "Evaluation",
    "Guarded",
    "Money",
    "NotJson",
    "Pending",
    "Sayso",
    "SaysoError",
    "Unreachable",
    "UnsentReceipt",
    "digest",
]
