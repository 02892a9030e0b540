"""Data on archs: names and limits."""
