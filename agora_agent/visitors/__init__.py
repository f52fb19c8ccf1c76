"""Anonymous actors: how one begins, and when the session that holds it has ended."""
