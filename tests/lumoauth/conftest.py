import os
from collections.abc import Callable, Iterator

import pytest
from server import Server

# The clients fall back on these variables, and then on LumoAuth's public service.
for name in [name for name in os.environ if name.startswith(("LUMOAUTH_", "AGENT_CLIENT_"))]:
    del os.environ[name]
os.environ |= {"LUMOAUTH_URL": "http://127.0.0.1:0", "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}


@pytest.fixture
def serve(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Callable[..., Server]]:
    """`serve(policy, *flags)` starts a server that lasts for this test."""
    started: list[Server] = []

    def start(policy: str, *flags: str) -> Server:
        started.append(Server(tmp_path_factory.mktemp("sayso"), policy, *flags))
        return started[-1]

    yield start
    for server in started:
        server.stop()


@pytest.fixture(scope="module")
def server(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    """One server for all of a module's tests, with the module's `POLICY`."""
    shared = Server(tmp_path_factory.mktemp("sayso"), request.module.POLICY)
    yield shared
    shared.stop()
