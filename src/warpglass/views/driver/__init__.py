"""Push buffers as text and as JSON."""
