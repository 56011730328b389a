"""The asyncio transport, on aiohttp."""

import asyncio
import io
from collections.abc import AsyncGenerator
from ssl import SSLContext

import aiohttp
from yarl import URL

from ._transport import IDLE_SECONDS, NoReply, Transport

_LARGE_BYTES = 1 << 20


async def _one_session(tls: SSLContext | None) -> AsyncGenerator[aiohttp.ClientSession, None]:
    """The event loop closes a generator that is left open, so a client that is never closed leaks nothing."""
    # Those who wait for a verdict hold a connection each, and must not keep a receipt from one.
    connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=IDLE_SECONDS, ssl=tls or True)
    async with aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar()) as session:
        while True:
            yield session


class Awaiting(Transport):
    _source: AsyncGenerator[aiohttp.ClientSession, None] | None = None
    _session: aiohttp.ClientSession | None = None

    async def send(self, method: str, target: str, body: bytes | None, timeout: float) -> tuple[int, bytes]:
        if self._session is None or self._session.closed:
            self._source = _one_session(self.tls)
            self._session = await anext(self._source)
        try:
            async with self._session.request(
                method,
                URL(self.url.geturl() + target, encoded=True),
                # aiohttp warns of large bytes, which it would send all at once.
                data=io.BytesIO(body) if body and len(body) > _LARGE_BYTES else body,
                headers=self.headers,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(total=timeout),
                proxy=self.proxy.url.geturl() if self.proxy else None,
                proxy_headers=self.proxy.headers if self.proxy else None,
            ) as response:
                return response.status, await response.read()
        except (OSError, aiohttp.ClientError) as error:
            # aiohttp's errors may hold the request's headers, and so the token.
            reason = error.message if isinstance(error, aiohttp.ClientResponseError) else str(error)
            cause = OSError(reason or type(error).__name__)
        raise NoReply(cause)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def hang_up(self) -> None:
        if self._source:
            await self._source.aclose()
