"""The blocking client and the asyncio one."""

import functools
import inspect
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, ParamSpec, Self, TypeVar, Unpack, cast

from ._api import Api
from ._blocking import Blocking
from ._guard import Description, Guard, Guarded, Input
from ._transport import Transport

P = ParamSpec("P")
R = TypeVar("R")


class Sayso(Api):
    """One credential's way to one server. Threads may share it."""

    _open = Blocking

    def guard(
        self, action: str, **description: Unpack[Description]
    ) -> Callable[[Callable[P, R]], Guarded[P, R]]:
        """Makes each call of a function an action, whose input is the call's arguments by name."""

        def decorate(function: Callable[P, R]) -> Guarded[P, R]:
            if inspect.iscoroutinefunction(function):
                raise TypeError("guard an `async def` with AsyncSayso")

            async def invoke(input: Input) -> R:
                return cast(Callable[..., R], function)(**input)

            guard = Guard(
                self._transport, action, description, function, invoke, self._expose, self._on_unsent_receipt
            )
            return cast(Guarded[P, R], guard.wrapper())

        return decorate

    @staticmethod
    def _expose(function: Callable[..., Coroutine[Any, Any, Any]]) -> Any:
        @functools.wraps(function)
        def blocking(*args: Any, **kwargs: Any) -> Any:
            try:
                function(*args, **kwargs).send(None)
            except StopIteration as done:
                return done.value
            raise AssertionError("a blocking transport never suspends")

        return blocking

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class AsyncSayso(Api):
    """As `Sayso`, for the tasks of one asyncio event loop."""

    @staticmethod
    def _open(url: str | None, token: str | None, timeout: float) -> Transport:
        # aiohttp is slow to import, and a blocking client has no use for it.
        from ._awaiting import Awaiting

        return Awaiting(url, token, timeout)

    def guard(
        self, action: str, **description: Unpack[Description]
    ) -> Callable[[Callable[P, Awaitable[R]]], Guarded[P, Coroutine[Any, Any, R]]]:
        """Makes each call of a function an action, whose input is the call's arguments by name."""

        def decorate(function: Callable[P, Awaitable[R]]) -> Guarded[P, Coroutine[Any, Any, R]]:
            async def invoke(input: Input) -> Any:
                result = cast(Callable[..., Any], function)(**input)
                # A plain function has run by now, and failing to await it would report that as a failure.
                return await result if inspect.isawaitable(result) else result

            guard = Guard(
                self._transport, action, description, function, invoke, self._expose, self._on_unsent_receipt
            )
            return cast(Guarded[P, Coroutine[Any, Any, R]], guard.wrapper())

        return decorate

    @staticmethod
    def _expose(function: Callable[..., Coroutine[Any, Any, Any]]) -> Any:
        return function

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()
