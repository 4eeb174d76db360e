-- Sets the velocities of the selected items as Hairpin answers, in one undo step. Nothing else in
-- Hairpin's scripts edits a note.

local job, undo_name = ...
local folder = debug.getinfo(1, "S").source:match("^@(.*[/\\])")
local link = dofile(folder .. "hairpin_link.lua")
local events = dofile(folder .. "hairpin_events.lua")
local project = loadfile(folder .. "hairpin_project.lua")(link)

local request, is_any_selected = project.whole()
if not is_any_selected then return link.say("Select the MIDI items first.") end
local answer = link.ask(job, request)
if not answer then return end

local tracks = {}
for index = 0, reaper.CountTracks(0) - 1 do
  local track = reaper.GetTrack(0, index)
  tracks[reaper.GetTrackGUID(track)] = track
end

-- The records come first, so that no velocity is written unless the played one is kept.
local function apply(kind, guid, content)
  if kind == "track" then
    link.set_text(tracks[guid], project.PLAYED, content)
    return link.text_of(tracks[guid], project.PLAYED) == content
  end
  local take = reaper.GetMediaItemTakeByGUID(0, guid)
  if kind == "take" then return reaper.GetSetMediaItemTakeInfo_String(take, project.PLAYED, content, true) end
  local item = reaper.GetMediaItemTake_Item(take)
  local is_safe = events.set_velocities(take, content)
  reaper.MarkTrackItemsDirty(reaper.GetMediaItem_Track(item), item)
  return is_safe
end

local is_safe = true
reaper.Undo_BeginBlock()
for _, row in ipairs(answer) do is_safe = is_safe and apply(table.unpack(row)) end
reaper.Undo_EndBlock(undo_name, -1)
reaper.UpdateArrange()
if not is_safe then
  link.say("REAPER did not keep what Hairpin wrote, so it stopped, and no note is lost. "
    .. "Please run 'Hairpin - Self-test', and report what it prints.")
end
