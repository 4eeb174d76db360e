"""A stand-in for REAPER that runs our scripts in real Lua."""
