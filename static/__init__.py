"""Browser code, styles and vendored libraries."""

from pathlib import Path

STATIC = Path(__file__).parent
