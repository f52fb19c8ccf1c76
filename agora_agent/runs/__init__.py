"""A turn while it runs: its runner, its lease, its events and their log."""
