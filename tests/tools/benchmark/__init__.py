"""What the benchmarks in tests/tools share. Importing it also puts `harness` within reach."""

import sys
from pathlib import Path

TOOLS = Path(__file__).resolve().parents[1]
sys.path.append(str(TOOLS.parent))
