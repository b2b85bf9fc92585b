"""Tuning code that runs in the caller's own process."""
