"""Arithmetic and plumbing."""
