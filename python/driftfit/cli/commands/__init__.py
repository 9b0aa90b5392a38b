"""One module a command, named after it, with `add_arguments(parser)` and `run(args) -> int`.

The first line of a module's docstring is its help. Every module here is imported for `--help`,
so each imports NumPy and driftfit's modules inside `run`. The package itself loads lazily.
"""
