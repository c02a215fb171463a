"""The command line: arguments in, a result printed."""
