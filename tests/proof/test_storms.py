"""A few seeded storms. `make soak` runs hundreds."""

import asyncio
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from allswell.rehearsal.play import Simulation
from allswell.rehearsal.processes import Disk
from allswell.rehearsal.timeline import Timeline
from support.storms import storm
from support.story import story

SOAK = Path(__file__).parents[2] / "bench" / "soak.py"


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.slow
def test_the_promises_hold_through_a_storm(seed, disk):
    played = Simulation(storm(seed, days=5), disk).play()
    assert played.breaches == [], "\n".join(story(played.world))


@pytest.mark.slow
def test_they_hold_on_the_configured_engine(database_url):
    with Disk(database_url) as disk:
        assert Simulation(storm(0, days=3), disk).play().breaches == []


@pytest.mark.slow
def test_a_seed_replays_exactly_in_another_process(disk):
    seed = next(n for n in range(99) if storm(n).runners == 2 and storm(n).kill_chance and len(storm(n).posts) < 9)
    here = story(Simulation(storm(seed), disk).play().world)
    command, environ = [sys.executable, SOAK, "--seed", str(seed)], os.environ | {"PYTHONHASHSEED": "7"}
    there = subprocess.run(command, capture_output=True, encoding="utf-8", env=environ, check=True).stdout
    assert there.splitlines() == here
    assert any("Struck   process" in line for line in here)


def test_nothing_in_a_simulation_can_connect():
    with socket.create_server(("127.0.0.1", 0)) as server, asyncio.Runner(loop_factory=Timeline) as runner:
        with pytest.raises(RuntimeError, match="may reach the network"):
            runner.run(asyncio.open_connection(*server.getsockname()))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
