"""Argument parsing and exit status."""
