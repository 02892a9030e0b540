"""The package's one error family."""


class Error(Exception):
    """Bad input. The message is one line that names the cause."""
