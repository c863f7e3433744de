import pytest

from allswell.testing.simulation.processes import Disk


@pytest.fixture(scope="session")
def disk():
    with Disk() as shared:
        yield shared
