"""Citations: what an answer says that a file holds, and whether the file does. Slow to import."""
