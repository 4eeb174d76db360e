"""Defines the one error type for users' mistakes, and the message for a broken install."""

import sys


class UserError(Exception):
    """A user's mistake. Its message is one line that names the cause and the fix."""


def library_problem(error: ImportError | OSError) -> str:
    """Return what to tell the user about a library that will not load."""
    advice = "delete the folder .venv, and start Hairpin again"
    if sys.platform == "win32":
        advice = f"install Microsoft's Visual C++ Redistributable (x64); if that is there, {advice}"
    return f"a library will not load ({' '.join(str(error).split())[:200]}); {advice}"
