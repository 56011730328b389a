"""Values that JSON holds exactly."""

import hashlib
import math
import re
from typing import Any

import rfc8785

from ._errors import NotJson

_LARGEST_INTEGER = 2**53 - 1
_DEEPEST = 100
_SURROGATE = re.compile("[\ud800-\udfff]")


def exact_copy(value: Any, path: str, depth: int = 0) -> Any:
    """A deep copy. Errors name the place and the type, never the value."""
    # Types are compared exactly: an enum or a named tuple would come back as something else.
    kind = type(value)
    if depth > _DEEPEST:
        raise NotJson(f"`{path}` is nested too deeply, or holds itself")
    if kind is list:
        return [exact_copy(item, f"{path}[{at}]", depth + 1) for at, item in enumerate(value)]
    if kind is dict:
        if any(type(key) is not str or _SURROGATE.search(key) for key in value):
            raise NotJson(f"`{path}` has a key that is not text")
        return {key: exact_copy(item, f"{path}.{key}", depth + 1) for key, item in value.items()}
    if kind is int and abs(value) > _LARGEST_INTEGER:
        raise NotJson(f"`{path}` is an integer beyond ±(2^53 - 1); pass it as a string")
    if kind is float and not math.isfinite(value):
        raise NotJson(f"`{path}` is not a finite number")
    if kind is str and _SURROGATE.search(value):
        raise NotJson(f"`{path}` holds a lone surrogate")
    if value is None or kind in (bool, int, float, str):
        return value
    raise NotJson(
        f"`{path}` is a {kind.__name__}, which JSON would change; use str, int, float, bool, None, list or dict"
    )


def digest(value: Any) -> str:
    """SHA-256 over RFC 8785, in hex: what sayso calls an `inputDigest` or a `resultDigest`."""
    return hashlib.sha256(rfc8785.dumps(exact_copy(value, "value"))).hexdigest()


def given(**members: Any) -> dict[str, Any]:
    """The members that are not None."""
    return {name: value for name, value in members.items() if value is not None}
