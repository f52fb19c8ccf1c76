"""Uploads that are opened, filled over any number of requests, and then completed or dropped."""
