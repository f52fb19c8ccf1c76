"""Plumbing that every layer may use. Nothing here is public."""
