-- Adds the selected tracks to those whose curves are kept drawn. If all of them are watched
-- already, it stops watching them, and their curves stay as they are.

local link = dofile(debug.getinfo(1, "S").source:match("^@(.*[/\\])") .. "hairpin_link.lua")

local tracks, is_any_new = link.selected_tracks(), false
if #tracks == 0 then return link.say("Select the tracks to keep drawn.") end
for _, track in ipairs(tracks) do is_any_new = is_any_new or not link.is_watched(track) end
link.watch(tracks, is_any_new)
