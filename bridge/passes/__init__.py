"""What was played: passes that never change, and what is derived from them."""
