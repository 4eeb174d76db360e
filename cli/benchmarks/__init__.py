"""The measurements of `hairpin benchmark`."""
