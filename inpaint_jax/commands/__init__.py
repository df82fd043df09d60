"""One module a command, each with `add_arguments(parser)` and `run(args)`.

Heavy imports wait until `run`, so that `--help` and argument errors are instant.
"""
