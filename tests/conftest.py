from pathlib import Path

import pytest
from hypothesis import settings

from allswell.testing.clock import FakeClock

# Each module starts one real server, as a fixture.
pytest_plugins = [f"servers.{path.stem}" for path in sorted(Path(__file__).parent.glob("servers/[!_]*.py"))]

settings.register_profile("quick", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("quick")


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def clock():
    return FakeClock()
