"""The note process, which passes notes on and sends the lanes, and never waits."""
