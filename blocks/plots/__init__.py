"""Sinks that show a signal."""
