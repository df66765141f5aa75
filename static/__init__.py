"""Browser code, styles and vendored libraries."""
