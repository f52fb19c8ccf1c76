"""The one definition of each JSON shape of the HTTP API.

Views parse by `requests`, and mypy holds what they build to `responses` and `frames`. OpenAPI and the
client's TypeScript types are generated from all three: run `make types` after a change.
"""
