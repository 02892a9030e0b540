"""Terminal, JSON and DOT presentation."""
