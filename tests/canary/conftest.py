import os
import secrets
from collections.abc import Iterator

import pytest
from world import World


@pytest.fixture(scope="module")
def world(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[World]:
    """On SQLite, unless a test asks for `postgres`."""
    store = ["--data=data"]
    if getattr(request, "param", None) == "postgres":
        url = os.environ.get("SAYSO_TEST_DATABASE_URL") or pytest.skip("SAYSO_TEST_DATABASE_URL is not set")
        store = [f"--database-url={url}", f"--database-schema=canary_{secrets.token_hex(8)}"]
    started = World(tmp_path_factory.mktemp("sayso"), store)
    yield started
    started.stop()
