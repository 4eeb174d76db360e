"""The one error type for users' mistakes."""

import sys


class UserError(Exception):
    """Its message is one line that names the cause and the cure."""


def library_problem(error: ImportError | OSError) -> str:
    """Return what to tell the user about a library that will not load."""
    cure = "delete the folder .venv, and start Hairpin again"
    if sys.platform == "win32":
        cure = f"install Microsoft's Visual C++ Redistributable (x64); if that is there, {cure}"
    return f"a library will not load ({' '.join(str(error).split())[:200]}); {cure}"
