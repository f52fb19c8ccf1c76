"""The tools with which a model reaches all of a thread's files. Each is a module, listed in `toolset.TOOLS`.

A tool's docstring is written for the model.
"""
