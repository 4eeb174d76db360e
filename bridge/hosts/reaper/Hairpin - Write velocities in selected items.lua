-- Gives the selected items the velocities of Shorts, in one undo step, and keeps the played ones.

local folder = debug.getinfo(1, "S").source:match("^@(.*[/\\])")
loadfile(folder .. "hairpin_velocities.lua")("write", "Write Hairpin velocities")
