"""The blocking transport, on the standard library."""

import os
import selectors
import time
from collections import deque
from http.client import HTTPConnection, HTTPException, HTTPSConnection

from ._transport import IDLE_SECONDS, NoReply, Transport

# `select` takes only the first thousand descriptors, and Windows has nothing else.
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)
_MOST_IDLE = 20


class Blocking(Transport):
    def __init__(self, url: str | None, token: str | None, timeout: float) -> None:
        super().__init__(url, token, timeout)
        # Each with when it was last used, and by which process. Threads share it, through methods that are atomic.
        self._idle: deque[tuple[HTTPConnection, float, int]] = deque()
        # Without TLS there is no tunnel, and the proxy is told the whole URL.
        self._base = self.url.geturl() if self.proxy and not self.tls else self.url.path

    async def send(self, method: str, target: str, body: bytes | None, timeout: float) -> tuple[int, bytes]:
        connection, is_kept = self._connection(timeout), False
        try:
            connection.request(method, self._base + target, body, self.headers)
            with connection.getresponse() as response:
                reply = response.status, response.read()
            is_kept = not (response.will_close or self.is_closed) and len(self._idle) < _MOST_IDLE
            return reply
        except (OSError, HTTPException) as error:
            raise NoReply(error) from None
        finally:
            if is_kept:
                self._idle.append((connection, time.monotonic(), os.getpid()))
            else:
                connection.close()

    def _connection(self, timeout: float) -> HTTPConnection:
        while idle := self._take_idle():
            connection, used_at, process = idle
            # A forked process that shared its parent's connection could read the answer to another's question.
            if process == os.getpid() and time.monotonic() - used_at < IDLE_SECONDS and _is_quiet(connection):
                connection.sock.settimeout(timeout)
                return connection
            connection.close()
        if not self.tls:
            return HTTPConnection((self.proxy.url if self.proxy else self.url).netloc, timeout=timeout)
        if not self.proxy:
            return HTTPSConnection(self.url.netloc, timeout=timeout, context=self.tls)
        proxy = self.proxy.url
        tunnel = HTTPSConnection(proxy.hostname or "", proxy.port or 80, timeout=timeout, context=self.tls)
        tunnel.set_tunnel(self.url.netloc, headers=dict(self.proxy.headers))
        return tunnel

    def _take_idle(self) -> tuple[HTTPConnection, float, int] | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)  # noqa: ASYNC251

    async def hang_up(self) -> None:
        while idle := self._take_idle():
            idle[0].close()


def _is_quiet(connection: HTTPConnection) -> bool:
    """An idle connection that can be read from has been closed by the server."""
    with _Selector() as selector:
        selector.register(connection.sock, selectors.EVENT_READ)
        return not selector.select(0)
