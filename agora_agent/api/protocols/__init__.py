"""A run, in each protocol that clients speak: ours, the AI SDK's and AG-UI."""
