"""Stage 3: what the user asked for, by markings, values, guides and rides."""
