"""Remembered passes with their curves, and how played notes are aligned with them."""
