-- Undoes Route for the selected tracks, in one undo step. The items go back to the sampler's track,
-- which gets the input that it had. The notes track goes, unless you have added to it.

local link = dofile(debug.getinfo(1, "S").source:match("^@(.*[/\\])") .. "hairpin_link.lua")
local SENDS, RECEIVES = 0, -1

-- Returns whether a track has no effects, envelopes, sends, receives or folder role.
local function is_bare(track)
  return reaper.TrackFX_GetCount(track) + reaper.CountTrackEnvelopes(track) == 0
    and reaper.GetTrackNumSends(track, SENDS) + reaper.GetTrackNumSends(track, RECEIVES) == 0
    and reaper.GetMediaTrackInfo_Value(track, "I_FOLDERDEPTH") == 0
end

local function unroute(sound, notes)
  local before = link.text_of(sound, "P_EXT:hairpin_before")
  for name, usual in pairs(link.ROUTED) do
    reaper.SetMediaTrackInfo_Value(sound, name, tonumber(before:match(name .. "=(%S+)") or usual))
  end
  link.set_text(sound, "P_EXT:hairpin", "")
  link.set_text(sound, "P_EXT:hairpin_before", "")
  if not notes then return end
  local items = {}
  for index = 1, reaper.CountTrackMediaItems(notes) do items[index] = reaper.GetTrackMediaItem(notes, index - 1) end
  link.move_items(items, notes, sound)
  if is_bare(notes) then return reaper.DeleteTrack(notes) end
  reaper.SetMediaTrackInfo_Value(notes, "I_MIDIHWOUT", -1)
  link.set_text(notes, "P_EXT:hairpin", "")
end

local routes, duplicates = link.routes()
local chosen = {} -- each sampler's track, with its notes track or false
for _, track in ipairs(link.selected_tracks()) do
  local side, channel = link.mark_of(track)
  if duplicates[track] then
    if side == "sound" then chosen[track] = false end
  elseif side and routes[channel].sound then
    chosen[routes[channel].sound] = routes[channel].notes or false
  end
end
if next(chosen) == nil then return link.say("Select tracks that are routed through Hairpin.") end

reaper.Undo_BeginBlock()
for sound, notes in pairs(chosen) do unroute(sound, notes) end
reaper.Undo_EndBlock("Unroute tracks from Hairpin", -1)
reaper.TrackList_AdjustWindows(false)
reaper.UpdateArrange()
