"""Stage 4: controller values and messages that obey what was asked."""
