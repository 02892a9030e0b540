"""Learns encodings from what nvdisasm prints."""
