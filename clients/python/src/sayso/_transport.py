"""Requests, retries and replies.

Everything above this is written once, as coroutines. A blocking transport's never suspend, so the
blocking client runs them to their end with no event loop.
"""

import asyncio
import os
import re
import ssl
import time
from abc import ABC, abstractmethod
from typing import Any
from urllib.parse import quote

import httpx

from ._errors import Unreachable, refusal
from ._json import exact_copy

_PAUSES = (0.1, 0.4, 1.0)
_UNENCRYPTED = "SAYSO_DANGEROUSLY_UNENCRYPTED"
_LOOPBACK = re.compile(r"localhost|::1|127(\.\d+){3}")


def segment(id: str) -> str:
    # A URL drops these, and `agents/./kill` would become the kill of every agent.
    if id in ("", ".", ".."):
        raise ValueError(f"{id!r} cannot be used as an id")
    return quote(id, safe="")


class Transport(ABC):
    http: httpx.Client | httpx.AsyncClient

    def __init__(self, url: str | None, token: str | None, timeout: float) -> None:
        self.url = httpx.URL(os.environ.get("SAYSO_URL") or "http://127.0.0.1:7296" if url is None else url)
        if self.url.scheme not in ("http", "https") or self.url.userinfo or self.url.query:
            raise ValueError("the server's URL must be like `http://127.0.0.1:7296`")
        is_local = _LOOPBACK.fullmatch(self.url.host)
        if self.url.scheme == "http" and not is_local and os.environ.get(_UNENCRYPTED) != "1":
            raise ValueError(
                "plain HTTP to another host would send the token in the clear; "
                f"use https, or set {_UNENCRYPTED}=1 if the network encrypts it"
            )
        token = (os.environ.get("SAYSO_TOKEN", "") if token is None else token).strip()
        if not re.fullmatch("[!-~]+", token):
            raise ValueError("pass a `token` or set SAYSO_TOKEN; `sayso token create` makes one")
        authorities = os.environ.get("SAYSO_CA_FILE")
        self.timeout = timeout
        self.open(
            base_url=self.url,
            headers={"Authorization": f"Bearer {token}"},
            verify=ssl.create_default_context(cafile=authorities) if authorities else True,
            # A proxy in the environment is for other hosts, and would be shown the token.
            trust_env=not is_local,
            # Those who wait for a verdict hold a connection each, and must not keep a receipt from one.
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=20),
        )

    @abstractmethod
    def open(self, **settings: Any) -> None: ...

    @abstractmethod
    async def send(self, request: httpx.Request) -> httpx.Response: ...

    @abstractmethod
    async def sleep(self, seconds: float) -> None: ...

    @abstractmethod
    async def close(self) -> None: ...

    async def call(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        query: dict[str, Any] | None = None,
        repeatable: bool = True,
        wait: float = 0,
    ) -> Any:
        request = self.http.build_request(
            method,
            f"/api/v1/{path}",
            json=exact_copy(body, "body"),
            params=query,
            timeout=self.timeout + wait,
        )
        for pause in _PAUSES if repeatable else ():
            try:
                return await self._once(request)
            except Unreachable:
                await self.sleep(pause)
        return await self._once(request)

    async def _once(self, request: httpx.Request) -> dict[str, Any]:
        try:
            response = await self.send(request)
        except httpx.RequestError as error:
            raise self._unreachable(str(error) or type(error).__name__) from error
        try:
            body = response.json()
        except ValueError:
            body = None
        if not isinstance(body, dict):
            raise self._unreachable(f"HTTP {response.status_code}, and not sayso's JSON")
        if response.is_success:
            return body
        if response.is_client_error and "error" in body and "message" in body:
            raise refusal(response.status_code, body)
        raise self._unreachable(f"HTTP {response.status_code}: {body.get('message')}")

    def _unreachable(self, cause: str) -> Unreachable:
        return Unreachable("unavailable", f"no answer from sayso at {self.url}: {cause}")


class Blocking(Transport):
    http: httpx.Client

    def open(self, **settings: Any) -> None:
        self.http = httpx.Client(**settings)

    async def send(self, request: httpx.Request) -> httpx.Response:
        return self.http.send(request)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)  # noqa: ASYNC251

    async def close(self) -> None:
        self.http.close()


class Awaiting(Transport):
    http: httpx.AsyncClient

    def open(self, **settings: Any) -> None:
        self.http = httpx.AsyncClient(**settings)

    async def send(self, request: httpx.Request) -> httpx.Response:
        return await self.http.send(request)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def close(self) -> None:
        await self.http.aclose()
