-- Routes the selected tracks through Hairpin, in one undo step.
-- Each keeps its sampler and its mix, and listens to Hairpin Out. Its MIDI items move to a new
-- track above it, which sends to Hairpin In: one track doing both would be a loop.
-- Run it again after renaming a track or changing the look-ahead.

local link = dofile(debug.getinfo(1, "S").source:match("^@(.*[/\\])") .. "hairpin_link.lua")
local MIDI_INPUT, RECORD_NOTHING = 4096, 2

local function routed_pairs()
  local routes, twins = {}, {}
  for index = 0, reaper.CountTracks(0) - 1 do
    local track = reaper.GetTrack(0, index)
    local side, channel = link.mark_of(track)
    if side then
      routes[channel] = routes[channel] or {channel = channel}
      -- A duplicated track carries its original's mark, and needs a channel of its own.
      if routes[channel][side] then twins[track] = true else routes[channel][side] = track end
    end
  end
  return routes, twins
end

local function selected_routes()
  local routes, twins = routed_pairs()
  local chosen, seen, free = {}, {}, 1
  for index = 0, reaper.CountSelectedTracks(0) - 1 do
    local track = reaper.GetSelectedTrack(0, index)
    local side, channel = link.mark_of(track)
    local route = not twins[track] and routes[channel]
    if not route and side ~= "notes" then
      while routes[free] do free = free + 1 end
      route = {channel = free, sound = track}
      routes[free] = route
    end
    if route and route.sound and not seen[route] then
      seen[route], chosen[#chosen + 1] = true, route
    end
  end
  return chosen
end

-- Systems put words around a port's name, and "Hairpin In" is not "Hairpin In 2".
local function find_device(count, name_of, wanted)
  for device = 0, count - 1 do
    local is_present, name = name_of(device, "")
    local _, last = (name or ""):find(wanted, 1, true)
    if is_present and last and not name:find("^ %d%f[^%d:]", last + 1) then return device end
  end
end

local function midi_items(track)
  local items, channel = {}, nil
  for index = 0, reaper.CountTrackMediaItems(track) - 1 do
    local item = reaper.GetTrackMediaItem(track, index)
    local take = reaper.GetActiveTake(item)
    if take and reaper.TakeIsMIDI(take) then
      items[#items + 1] = item
      local has_note, _, _, _, _, played_on = reaper.MIDI_GetNote(take, 0)
      channel = channel or (has_note and played_on + 1 or nil)
    end
  end
  return items, channel or 1
end

local function apply(route, offset_s)
  local set, sound, low = reaper.SetMediaTrackInfo_Value, route.sound, (route.channel - 1) % 16 + 1
  if not route.notes then
    local place = math.floor(reaper.GetMediaTrackInfo_Value(sound, "IP_TRACKNUMBER")) - 1
    reaper.InsertTrackAtIndex(place, false)
    route.notes = reaper.GetTrack(0, place)
    local items, sampler_channel = midi_items(sound)
    for _, item in ipairs(items) do reaper.MoveMediaItemToTrack(item, route.notes) end
    set(sound, "I_MIDI_INPUT_CHANMAP", sampler_channel)
    set(sound, "I_RECMODE", RECORD_NOTHING)
    set(route.notes, "I_RECINPUT", -1) -- "all inputs" would include Hairpin Out
  end
  -- The user's own offset, as for a slow legato, stays with the notes.
  local flags = math.floor(reaper.GetMediaTrackInfo_Value(sound, "I_PLAY_OFFSET_FLAG"))
  local own_s = flags & 3 == 0 and reaper.GetMediaTrackInfo_Value(sound, "D_PLAY_OFFSET") or 0
  reaper.GetSetMediaTrackInfo_String(route.notes, "P_NAME", link.name_of(sound) .. " (notes)", true)
  set(route.notes, "I_MIDIHWOUT", route.output << 5 | low)
  set(route.notes, "I_PLAY_OFFSET_FLAG", 0)
  set(route.notes, "D_PLAY_OFFSET", own_s - offset_s)
  set(sound, "I_RECINPUT", MIDI_INPUT | route.input << 5 | low)
  set(sound, "I_RECMON", 1)
  set(sound, "I_RECARM", 1)
  link.mark(route.notes, "notes", route.channel)
  link.mark(sound, "sound", route.channel)
end

local routes = selected_routes()
if #routes == 0 then return link.say("Select the tracks that hold your samplers.") end

local numerator, denominator, bpm = reaper.TimeMap_GetTimeSigAtTime(0, reaper.GetCursorPosition())
local request = {{"tempo", bpm, numerator, denominator}}
for _, route in ipairs(routes) do
  request[#request + 1] = {"track", route.channel, link.name_of(route.sound)}
end
local answer = link.ask("route", request)
if not answer then return end

for index, route in ipairs(routes) do
  local _, into, out_of = table.unpack(answer[index + 1])
  route.output = find_device(math.min(reaper.GetNumMIDIOutputs(), 32), reaper.GetMIDIOutputName, into)
  route.input = find_device(math.min(reaper.GetNumMIDIInputs(), 62), reaper.GetMIDIInputName, out_of)
  if not route.output or not route.input then
    return link.say(("Enable the MIDI output '%s' and the MIDI input '%s' in REAPER's preferences."):format(into, out_of))
  end
end

reaper.Undo_BeginBlock()
for _, route in ipairs(routes) do apply(route, tonumber(answer[1][2])) end
reaper.Undo_EndBlock("Route tracks through Hairpin", -1)
reaper.TrackList_AdjustWindows(false)
reaper.UpdateArrange()
