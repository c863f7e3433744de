"""Model calls and tokens for a day of a heartbeat, with and without a gate. The experiment is also an example."""

import runpy
from pathlib import Path

runpy.run_path(str(Path(__file__).parents[1] / "examples/experiments/gate.py"), run_name="__main__")
