"""Requests, retries and replies.

Everything above this is written once, as coroutines. A blocking transport's never suspend, so the
blocking client runs them to their end with no event loop.
"""

import base64
import json
import os
import re
import ssl
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import SplitResult, quote, unquote, urlencode, urlsplit

from ._errors import Unreachable, refusal
from ._json import exact_copy

_PAUSES = (0.1, 0.4, 1.0)
_UNENCRYPTED = "SAYSO_DANGEROUSLY_UNENCRYPTED"
_URL = re.compile(r"https?://(?!.*[@?#\\])[!-~]+", re.IGNORECASE)
_ENCODER = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":"))
_LOOPBACK = re.compile(r"localhost|::1|127(\.\d+){3}")
# The server closes an idle connection, and a request that met that might not be sent again.
IDLE_SECONDS = 20


def segment(id: str) -> str:
    # A URL drops these, and `agents/./kill` would become the kill of every agent.
    if id in ("", ".", ".."):
        raise ValueError(f"{id!r} cannot be used as an id")
    return quote(id, safe="")


class NoReply(Exception):
    """The connection failed, for the reason that is its argument."""


class Proxy(NamedTuple):
    url: SplitResult
    headers: dict[str, str]


def _proxy_for(url: SplitResult) -> Proxy | None:
    # Slow to import, and of no use to a server on this machine.
    from urllib.request import getproxies, proxy_bypass

    proxies = getproxies()
    named = proxies.get(url.scheme) or proxies.get("all")
    if not named or proxy_bypass(url.netloc):
        return None
    proxy = urlsplit(named if "://" in named else f"http://{named}")
    if proxy.scheme != "http" or not proxy.hostname:
        raise ValueError("the environment's proxy must be like `http://proxy.example.com:3128`")
    user, _, address = proxy.netloc.rpartition("@")
    headers = {"Proxy-Authorization": f"Basic {base64.b64encode(unquote(user).encode()).decode()}"}
    return Proxy(urlsplit(f"http://{address}"), headers if user else {})


class Transport(ABC):
    def __init__(self, url: str | None, token: str | None, timeout: float) -> None:
        url = os.environ.get("SAYSO_URL") or "http://127.0.0.1:7296" if url is None else url
        self.url = urlsplit(url.rstrip("/"))
        if not _URL.fullmatch(url) or not self.url.hostname or self.url.port == 0:
            raise ValueError("the server's URL must be like `http://127.0.0.1:7296`")
        is_local = _LOOPBACK.fullmatch(self.url.hostname)
        if self.url.scheme == "http" and not is_local and os.environ.get(_UNENCRYPTED) != "1":
            raise ValueError(
                "plain HTTP to another host would send the token in the clear; "
                f"use https, or set {_UNENCRYPTED}=1 if the network encrypts it"
            )
        token = (os.environ.get("SAYSO_TOKEN", "") if token is None else token).strip()
        if not re.fullmatch("[!-~]+", token):
            raise ValueError("pass a `token` or set SAYSO_TOKEN; `sayso token create` makes one")
        self.timeout, self.is_closed = timeout, False
        self.headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        # Reading the authorities takes as long as hundreds of calls.
        authorities = os.environ.get("SAYSO_CA_FILE") or None
        self.tls = ssl.create_default_context(cafile=authorities) if self.url.scheme == "https" else None
        # A proxy in the environment is for other hosts, and would be shown the token.
        self.proxy = None if is_local else _proxy_for(self.url)
        if self.proxy and not self.tls:
            self.headers |= self.proxy.headers

    @abstractmethod
    async def send(self, method: str, target: str, body: bytes | None, timeout: float) -> tuple[int, bytes]:
        """Gives the status and the body, or raises `NoReply`. `target` follows the server's URL."""

    @abstractmethod
    async def sleep(self, seconds: float) -> None: ...

    @abstractmethod
    async def hang_up(self) -> None: ...

    async def close(self) -> None:
        self.is_closed = True
        await self.hang_up()

    async def call(
        self,
        method: str,
        path: str,
        body: Mapping[str, Any] | None = None,
        *,
        query: dict[str, Any] | None = None,
        repeatable: bool = True,
        wait: float = 0,
    ) -> Any:
        target = f"/api/v1/{path}?{urlencode(query)}" if query else f"/api/v1/{path}"
        request = method, target, None if body is None else _encode(body), self.timeout + wait
        for pause in _PAUSES if repeatable else ():
            try:
                return await self._once(*request)
            except Unreachable:
                await self.sleep(pause)
        return await self._once(*request)

    async def _once(self, method: str, target: str, sent: bytes | None, timeout: float) -> dict[str, Any]:
        if self.is_closed:
            raise RuntimeError("the client is closed")
        try:
            status, content = await self.send(method, target, sent, timeout)
        except NoReply as failure:
            cause = failure.args[0]
            raise self._unreachable(str(cause) or type(cause).__name__) from cause
        try:
            body = json.loads(content)
        except ValueError:
            body = None
        if not isinstance(body, dict):
            raise self._unreachable(f"HTTP {status}, and not sayso's JSON")
        if 200 <= status < 300:
            return body
        if 400 <= status < 500 and "error" in body and "message" in body:
            raise refusal(status, body)
        raise self._unreachable(f"HTTP {status}: {body.get('message')}")

    def _unreachable(self, cause: str) -> Unreachable:
        return Unreachable("unavailable", f"no answer from sayso at {self.url.geturl()}: {cause}")


def _encode(body: Mapping[str, Any]) -> bytes:
    return _ENCODER.encode({name: exact_copy(value, name) for name, value in body.items()}).encode()
