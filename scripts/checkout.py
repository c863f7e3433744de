"""Where things are. Importing this also makes the tests' `support` and `servers` importable."""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
REFERENCE = ROOT / "docs" / "reference"
SNAPSHOT = ROOT / "tests" / "compatibility" / "surface.json"
FORMATS = ROOT / "tests" / "compatibility" / "formats"

sys.path.append(str(ROOT / "tests"))
