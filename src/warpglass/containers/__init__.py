"""Cubins, fatbins and host files."""
