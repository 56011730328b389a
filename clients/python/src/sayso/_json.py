"""Values that JSON holds exactly."""

import hashlib
import json
import math
import re
from typing import Any

import rfc8785

from ._errors import NotJson

_LARGEST_INTEGER = 2**53 - 1
_DEEPEST = 100
_SORTED = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":"), sort_keys=True)
_SURROGATE = re.compile("[\ud800-\udfff]")


class _Misfit(Exception):
    """Its place is put together on the way out, so a value that fits pays nothing for it."""

    place = ""


def exact_copy(value: Any, name: str) -> Any:
    """A deep copy. Errors name the place and the type, never the value."""
    try:
        return _copy(value, 0)
    except _Misfit as misfit:
        raise NotJson(f"`{name}{misfit.place}` {misfit}") from None


def _copy(value: Any, depth: int) -> Any:
    # Types are compared exactly: an enum or a named tuple would come back as something else.
    kind = type(value)
    if depth > _DEEPEST:
        raise _Misfit("is nested too deeply, or holds itself")
    if kind is str:
        if not value.isascii() and _SURROGATE.search(value):
            raise _Misfit("holds a lone surrogate")
    elif kind is int:
        if abs(value) > _LARGEST_INTEGER:
            raise _Misfit("is an integer beyond ±(2^53 - 1); pass it as a string")
    elif kind is float:
        if not math.isfinite(value):
            raise _Misfit("is not a finite number")
    elif kind is dict:
        return _copy_members(value, depth + 1)
    elif kind is list:
        return _copy_items(value, depth + 1)
    elif value is not None and kind is not bool:
        raise _Misfit(
            f"is a {kind.__name__}, which JSON would change; use str, int, float, bool, None, list or dict"
        )
    return value


def _copy_members(members: dict[Any, Any], depth: int) -> dict[str, Any]:
    copy = {}
    for key, member in members.items():
        if type(key) is not str or (not key.isascii() and _SURROGATE.search(key)):
            raise _Misfit("has a key that is not text")
        try:
            copy[key] = _copy(member, depth)
        except _Misfit as misfit:
            misfit.place = f".{key}{misfit.place}"
            raise
    return copy


def _copy_items(items: list[Any], depth: int) -> list[Any]:
    copy = []
    try:
        for item in items:
            copy.append(_copy(item, depth))
    except _Misfit as misfit:
        misfit.place = f"[{len(copy)}]{misfit.place}"
        raise
    return copy


def digest(value: Any) -> str:
    """SHA-256 over RFC 8785, in hex: what sayso calls an `inputDigest` or a `resultDigest`."""
    value = exact_copy(value, "value")
    return hashlib.sha256(
        _SORTED.encode(value).encode() if _is_plain(value) else rfc8785.dumps(value)
    ).hexdigest()


def _is_plain(value: Any) -> bool:
    """Whether `json`, which is much quicker, writes it canonically. They differ in floats and keys' order."""
    kind = type(value)
    if kind is dict:
        return all(map(str.isascii, value)) and all(map(_is_plain, value.values()))
    if kind is list:
        return all(map(_is_plain, value))
    return kind is not float or (abs(value) >= 1e-4 and not value.is_integer())


def given(**members: Any) -> dict[str, Any]:
    """The members that are not None."""
    return {name: value for name, value in members.items() if value is not None}
