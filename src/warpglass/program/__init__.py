"""Kernels, listings, control flow and liveness, read-only."""
