"""Puts each file of a request in the best form that its model takes.

`load` gathers facts about the files, `planner` turns facts and limits into a `FilePlan` for each, and
`render` carries the plans out. `delivery` runs the three for each request of a turn.
"""
