"""`./run bench [part …]` prints the tables of docs/performance.md. Each ratio is measured in one run."""

import importlib
import sys

PARTS = [
    "pictures",
    "engine",
    "features",
    "why",
    "model_map",
    "examples",
    "models",
    "long",
    "memory",
    "load",
    "classroom",
]

if unknown := set(sys.argv[1:]) - set(PARTS):
    sys.exit(f"There is no part {', '.join(unknown)}. Choose from {', '.join(PARTS)}.")
for part in sys.argv[1:] or PARTS:
    print(f"\n## {part}\n", flush=True)
    importlib.import_module(f"benchmarks.{part}").main()
