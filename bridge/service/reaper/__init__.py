"""The bridge's side of REAPER: its project as a piece, and curves as patches to its takes."""
