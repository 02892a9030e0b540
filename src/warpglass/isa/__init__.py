"""Words to instructions."""
