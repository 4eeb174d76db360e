"""The score view: a whole piece as rows of notes and curves, which the user can edit."""
