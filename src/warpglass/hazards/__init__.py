"""The waits that code needs to be correct."""
