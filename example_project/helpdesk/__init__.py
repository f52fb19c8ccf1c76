"""A helpdesk with two tenants. `make helpdesk` serves it."""
