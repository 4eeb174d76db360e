"""The one error type for users' mistakes."""


class UserError(Exception):
    """Its message is one line that names the cause and the cure."""
