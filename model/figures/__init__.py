"""Experiments as files: reopened, as tables, and as figures for a paper."""
