"""Puts each file of a request in the best form that its model takes."""
