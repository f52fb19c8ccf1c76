"""A run's events in other front ends' protocols, through pydantic-ai's encoders. Slow to import."""
