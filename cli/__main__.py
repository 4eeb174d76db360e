"""Runs the `hairpin` command as `python -m hairpin.cli`."""

import sys

from .main import main

if __name__ == "__main__":
    sys.exit(main())
