"""Stage 1: what a track plays, as its instrument would sound it."""
