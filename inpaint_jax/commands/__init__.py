"""`options`, and one module a command with `add_arguments(parser)` and `run(args)`.

Heavy imports wait until `run`, so that `--help` and argument errors are instant.
"""
