"""The tools with which a model reaches all of a thread's files."""
