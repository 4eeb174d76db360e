-- Describes the open project in rows for Hairpin's project.py, and applies the patches that come back.

local link = ...
local project = {}
local events = dofile(debug.getinfo(1, "S").source:match("^@(.*[/\\])") .. "hairpin_events.lua")
local MOST_BARS = 50000
local RECORD = "P_EXT:hairpin_drawn"
project.PLAYED = "P_EXT:hairpin_played" -- of a track or a take, as Hairpin's writes.py describes

local function hash_of(take)
  return select(2, reaper.MIDI_GetHash(take, false, ""))
end

-- Returns the project's path, and the one that it had before it was saved anew or moved, if any.
function project.names()
  local _, path = reaper.EnumProjects(-1, "")
  local _, known = reaper.GetProjExtState(0, "hairpin", "name")
  if path == "" then path = known:match("^{.*}/Untitled$") or reaper.genGuid("") .. "/Untitled" end
  if path ~= known then reaper.SetProjExtState(0, "hairpin", "name", path) end
  return path, path ~= known and known or ""
end

-- Returns the row of the settings and steering that the project carries.
function project.cue()
  return {"cue", select(2, reaper.GetProjExtState(0, "hairpin", "cue")) or ""}
end

-- Returns rows for the tempos, metres and markers, as far as `end_s`.
function project.ruler(end_s)
  local times, meters, markers = {"times"}, {"meters"}, {"markers"}
  local function add(row, ...) table.move({...}, 1, select("#", ...), #row + 1, row) end
  local last_meter, next_beats
  for measure = 0, MOST_BARS do
    local time_s, beats, _, above, below = reaper.TimeMap_GetMeasureInfo(0, measure)
    add(times, beats, time_s)
    -- A bar that was cut short also begins a metre.
    if last_meter ~= above .. "/" .. below or math.abs(beats - next_beats) > 1e-6 then
      add(meters, beats, above, below)
    end
    last_meter, next_beats = above .. "/" .. below, beats + 4 * above / below
    if measure > 0 and time_s >= end_s then break end
  end
  for index = 0, reaper.CountTempoTimeSigMarkers(0) - 1 do
    local _, time_s = reaper.GetTempoTimeSigMarker(0, index)
    if time_s < end_s then add(times, reaper.TimeMap2_timeToQN(0, time_s), time_s) end
  end
  for index = 0, reaper.CountProjectMarkers(0) - 1 do
    local _, _, time_s, _, text = reaper.EnumProjectMarkers(index)
    add(markers, reaper.TimeMap2_timeToQN(0, time_s), text)
  end
  return {times, meters, markers}
end

-- Returns the row that describes a take, for Take.read in Hairpin's takes.py.
local function take_row(item, take, start_s, end_s)
  local start_beats, end_beats = reaper.TimeMap2_timeToQN(0, start_s), reaper.TimeMap2_timeToQN(0, end_s)
  return {
    "take",
    (select(2, reaper.GetSetMediaItemTakeInfo_String(take, "GUID", "", false))),
    hash_of(take),
    start_beats,
    end_beats,
    reaper.MIDI_GetPPQPosFromProjQN(take, start_beats),
    reaper.MIDI_GetPPQPosFromProjQN(take, end_beats),
    reaper.GetMediaItemInfo_Value(item, "B_LOOPSRC") ~= 0,
    reaper.GetMediaSourceType(reaper.GetMediaItemTake_Source(take), "") == "MIDIPOOL",
    false, -- whether it is selected
    math.floor(reaper.GetMediaItemInfo_Value(item, "C_LOCK")) & 1 == 1,
    select(2, reaper.GetSetMediaItemTakeInfo_String(take, RECORD, "", false)) or "",
    select(2, reaper.GetSetMediaItemTakeInfo_String(take, project.PLAYED, "", false)) or "",
  }
end

-- Returns a track's rows without their events, and a summary that changes whenever the track does.
function project.snapshot(track, is_drawn)
  local name, channel = link.name_of(track):gsub(" %(notes%)$", ""), select(2, link.mark_of(track))
  local snapshot = {guid = reaper.GetTrackGUID(track), items = {}, takes = {}, end_s = 0}
  local is_frozen = reaper.GetMediaTrackInfo_Value(track, "I_FREEZECOUNT") > 0
  snapshot.rows = {{"track", snapshot.guid, name, is_drawn, channel or 0, is_frozen, link.text_of(track, project.PLAYED)}}
  local has_lanes = reaper.GetMediaTrackInfo_Value(track, "I_FREEMODE") == link.FIXED_LANES
  for index = 0, reaper.CountTrackMediaItems(track) - 1 do
    local item = reaper.GetTrackMediaItem(track, index)
    local take, value = reaper.GetActiveTake(item), reaper.GetMediaItemInfo_Value
    local plays = value(item, "B_MUTE_ACTUAL") == 0 and not (has_lanes and value(item, "C_LANEPLAYS") <= 0)
    if take and plays and reaper.TakeIsMIDI(take) then
      local start_s = value(item, "D_POSITION")
      local end_s, at = start_s + value(item, "D_LENGTH"), #snapshot.rows + 1
      snapshot.rows[at], snapshot.items[at], snapshot.takes[at] = take_row(item, take, start_s, end_s), item, take
      snapshot.end_s = math.max(snapshot.end_s, end_s)
    end
  end
  snapshot.summary = project.summary(snapshot.rows)
  return snapshot
end

-- Joins all the cells into one string, to detect changes.
function project.summary(rows)
  local cells = {}
  for _, row in ipairs(rows) do
    for _, cell in ipairs(row) do cells[#cells + 1] = tostring(cell) end
  end
  return table.concat(cells, "\n")
end

-- Adds the track's rows, with all its events, to a message.
function project.describe(snapshot, message)
  for at, row in ipairs(snapshot.rows) do
    if snapshot.takes[at] then
      row[10] = reaper.IsMediaItemSelected(snapshot.items[at])
      row[14] = select(2, reaper.MIDI_GetAllEvts(snapshot.takes[at], ""))
    end
    message[#message + 1] = row
  end
end

-- Returns a message that describes the whole project, and whether any item is selected.
function project.whole()
  local message, order, end_s, is_any_selected = {project.cue()}, {"order"}, 0, false
  for index = 0, reaper.CountTracks(0) - 1 do
    local snapshot = project.snapshot(reaper.GetTrack(0, index), true)
    project.describe(snapshot, message)
    order[#order + 1], end_s = snapshot.guid, math.max(end_s, snapshot.end_s)
    for _, item in pairs(snapshot.items) do is_any_selected = is_any_selected or reaper.IsMediaItemSelected(item) end
  end
  for _, row in ipairs(project.ruler(end_s)) do message[#message + 1] = row end
  message[#message + 1] = order
  message[#message + 1] = {"project", select(2, reaper.EnumProjects(-1, "")), (select(2, reaper.GetProjExtState(0, "hairpin", "name")))}
  return message, is_any_selected
end

-- Returns the takes that a patch names. One scan finds all the pooled copies, where a look-up by id
-- would search the project once for each.
local function takes_with_ids(row)
  if #row == 7 then return {reaper.GetMediaItemTakeByGUID(0, row[7])} end
  local is_wanted, takes = {}, {}
  for at = 7, #row do is_wanted[row[at]] = true end
  for number = 0, reaper.CountTracks(0) - 1 do
    local track = reaper.GetTrack(0, number)
    for index = 0, reaper.CountTrackMediaItems(track) - 1 do
      local take = reaper.GetActiveTake(reaper.GetTrackMediaItem(track, index))
      if take and is_wanted[select(2, reaper.GetSetMediaItemTakeInfo_String(take, "GUID", "", false))] then
        takes[#takes + 1] = take
      end
    end
  end
  return takes
end

-- Applies a row from Hairpin: the project's cue, or a patch (track, hash, record, lost keys, gained
-- keys, and the takes that share the source). A take that has changed since is left alone.
-- Returns whether Hairpin should read the track again, which is no use where REAPER refuses the
-- points, and the reason to stop, if there is one.
function project.apply(row)
  if row[1] == "cue" then
    reaper.SetProjExtState(0, "hairpin", "cue", row[2])
    return false
  end
  local hash, record, lost, gained = table.unpack(row, 3, 6)
  local takes = takes_with_ids(row)
  if not takes[1] or hash_of(takes[1]) ~= hash then return true end
  if #lost + #gained > 0 then
    if not events.patch(takes[1], lost, gained) then return false, project.NOTES_CHANGED end
    if hash_of(takes[1]) == hash then return false end
  end
  for _, take in ipairs(takes) do
    local item = reaper.GetMediaItemTake_Item(take)
    reaper.GetSetMediaItemTakeInfo_String(take, RECORD, record, true)
    reaper.MarkTrackItemsDirty(reaper.GetMediaItem_Track(item), item)
  end
  return true
end

project.NOTES_CHANGED = "Writing a curve changed a note, so Hairpin put the take back as it was, and stopped. "
  .. "Please run 'Hairpin - Self-test', and report what it prints."

return project
