"""Editable text, re-layout and patching."""
