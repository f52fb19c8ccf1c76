"""A turn, from its launch to its stored answer.

`lifecycle` opens and ends a run, `runner` runs it, and `jobs` gives it its history. `supervisor` waits for
the model, and `journal` writes down each step. Readers get its `frames` from `live` if it runs in their
process, and otherwise from `remote`, through the `frame_log`.
"""
