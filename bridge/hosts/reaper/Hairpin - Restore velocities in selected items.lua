-- Gives the selected items back the velocities that you played, in one undo step.

local folder = debug.getinfo(1, "S").source:match("^@(.*[/\\])")
loadfile(folder .. "hairpin_velocities.lua")("restore", "Restore played velocities")
