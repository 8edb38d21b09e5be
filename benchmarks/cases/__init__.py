"""One module a case. Its docstring says what is compared, and its `run(bench)` yields `Figure`s.

A case runs in a process of its own, with an empty cache and in an empty directory, both removed afterwards.
"""
