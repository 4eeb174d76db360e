-- Routes the selected tracks through Hairpin, in one undo step.
-- Each keeps its sampler and its mix, and listens to Hairpin Out. Its MIDI items move to a new
-- track above it, which sends to Hairpin In: one track doing both would be a loop.
-- Run it again after renaming a track or changing the look-ahead.

local link = dofile(debug.getinfo(1, "S").source:match("^@(.*[/\\])") .. "hairpin_link.lua")
local MIDI_INPUT, RECORD_NOTHING, KEYBOARD = 4096, 2, 62 -- a track's input from 62 up is no device

-- Returns a track's MIDI items, and the channels (from 1, in order) that their notes are on.
local function midi_items(track)
  local items, is_used, channels = {}, {}, {}
  for index = 0, reaper.CountTrackMediaItems(track) - 1 do
    local item = reaper.GetTrackMediaItem(track, index)
    local take = reaper.GetActiveTake(item)
    if take and reaper.TakeIsMIDI(take) then
      items[#items + 1] = item
      for note = 0, select(2, reaper.MIDI_CountEvts(take)) - 1 do
        is_used[select(6, reaper.MIDI_GetNote(take, note)) + 1] = true
      end
    end
  end
  for channel = 1, 16 do channels[#channels + 1] = is_used[channel] and channel or nil end
  return items, channels
end

-- Returns the first channel that is free or, for a wide route, the first of a free pair of ports.
local function free_channel(routes, is_wide)
  local function pair(channel) return (channel - 1) // 16 end
  for channel = 1, math.maxinteger, is_wide and 16 or 1 do
    local is_free = true
    for taken, route in pairs(routes) do
      if taken == channel or ((is_wide or route.is_wide) and pair(taken) == pair(channel)) then is_free = false end
    end
    if is_free then return channel end
  end
end

-- Returns the selected tracks' routes, giving a free channel to each track that has none.
local function selected_routes()
  local routes, duplicates = link.routes()
  local chosen, seen = {}, {}
  for _, track in ipairs(link.selected_tracks()) do
    local side, channel = link.mark_of(track)
    local route = not duplicates[track] and routes[channel]
    if not route and side ~= "notes" then
      local is_wide = #select(2, midi_items(track)) > 1
      route = {channel = free_channel(routes, is_wide), is_wide = is_wide, sound = track}
      routes[route.channel] = route
    end
    if route and route.sound and not seen[route] then
      seen[route], chosen[#chosen + 1] = true, route
    end
  end
  return chosen
end

-- Returns the index of the MIDI device whose name contains `wanted`, or nil.
-- Systems put words around a port's name, and "Hairpin In" is not "Hairpin In 2".
local function find_device(count, name_of, wanted)
  for device = 0, count - 1 do
    local is_present, name = name_of(device, "")
    local _, last = (name or ""):find(wanted, 1, true)
    if is_present and last and not name:find("^ %d%f[^%d:]", last + 1) then return device end
  end
end

local function find_devices(route, into, out_of)
  route.output = find_device(reaper.GetNumMIDIOutputs(), reaper.GetMIDIOutputName, into)
  route.input = find_device(math.min(reaper.GetNumMIDIInputs(), KEYBOARD), reaper.GetMIDIInputName, out_of)
  return route.output and route.input
end

-- Returns whether a device seems to be disabled in the preferences. REAPER does not document that
-- setting, so this is only a hint.
local function seems_disabled(setting, device)
  local is_known, bits = reaper.get_config_var_string(setting)
  bits = is_known and device < 32 and math.tointeger(tonumber(bits))
  return bits and bits >> device & 1 == 0
end

-- Moves a sampler track's MIDI items to a new notes track above it, and saves its input settings.
local function split(route, low, remarks)
  local get, set, sound = reaper.GetMediaTrackInfo_Value, reaper.SetMediaTrackInfo_Value, route.sound
  if not link.mark_of(sound) then
    local before = {}
    for name in pairs(link.ROUTED) do before[#before + 1] = name .. "=" .. math.floor(get(sound, name)) end
    link.set_text(sound, "P_EXT:hairpin_before", table.concat(before, " "))
  end
  local place = math.floor(get(sound, "IP_TRACKNUMBER")) - 1
  reaper.InsertTrackAtIndex(place, false)
  route.notes = reaper.GetTrack(0, place)
  local items, channels = midi_items(sound)
  link.move_items(items, sound, route.notes)
  set(sound, "I_RECMODE", RECORD_NOTHING)
  set(route.notes, "I_RECINPUT", -1) -- "all inputs" would include Hairpin Out

  local own = route.is_wide and -1 or channels[1] or 1 -- the channel that the sampler expects
  set(sound, "I_MIDI_INPUT_CHANMAP", own)
  if not route.is_wide and own ~= low and get(sound, "I_MIDI_INPUT_CHANMAP") ~= own then
    local remark = "Set the sampler on '%s' to MIDI channel %d. This REAPER does not let a script map channels."
    remarks[#remarks + 1] = remark:format(link.name_of(sound), low)
  end
end

-- Connects a route's two tracks to Hairpin's ports, and plays the notes `offset_s` early.
local function apply(route, offset_s, remarks)
  local set, sound = reaper.SetMediaTrackInfo_Value, route.sound
  local low = route.is_wide and 0 or (route.channel - 1) % 16 + 1 -- 0 is every channel
  if not route.notes then split(route, low, remarks) end
  -- The user's own offset, as for a slow legato, stays with the notes.
  local flags = math.floor(reaper.GetMediaTrackInfo_Value(sound, "I_PLAY_OFFSET_FLAG"))
  local own_s = flags & 3 == 0 and reaper.GetMediaTrackInfo_Value(sound, "D_PLAY_OFFSET") or 0
  link.set_text(route.notes, "P_NAME", link.name_of(sound) .. " (notes)")
  set(route.notes, "I_MIDIHWOUT", route.output << 5 | low)
  if reaper.GetMediaTrackInfo_Value(route.notes, "I_MIDIHWOUT") ~= route.output << 5 | low then
    remarks[#remarks + 1] = ("Choose the MIDI output '%s' by hand on '%s (notes)'."):format(route.port, link.name_of(sound))
  end
  set(route.notes, "I_PLAY_OFFSET_FLAG", 0)
  set(route.notes, "D_PLAY_OFFSET", own_s - offset_s)
  set(sound, "I_RECINPUT", MIDI_INPUT | route.input << 5 | low)
  set(sound, "I_RECMON", 1)
  set(sound, "I_RECARM", 1)
  link.mark(route.notes, "notes", route.channel, route.is_wide)
  link.mark(sound, "sound", route.channel, route.is_wide)
end

local routes = selected_routes()
if #routes == 0 then return link.say("Select the tracks that hold your samplers.") end

local numerator, denominator, bpm = reaper.TimeMap_GetTimeSigAtTime(0, reaper.GetCursorPosition())
local request = {{"tempo", bpm, numerator, denominator}}
for _, route in ipairs(routes) do
  request[#request + 1] = {"track", route.channel, route.is_wide and 16 or 1, link.name_of(route.sound)}
end
local answer = link.ask("route", request)
if not answer then return end

local remarks = {}
for index, route in ipairs(routes) do
  local _, into, out_of = table.unpack(answer[index + 1])
  local advice = ("Enable the MIDI output '%s' and the MIDI input '%s' in REAPER's preferences."):format(into, out_of)
  -- Ports that were made after REAPER started are seen only once it has looked again.
  if not find_devices(route, into, out_of) then reaper.midi_reinit() end
  if not find_devices(route, into, out_of) then return link.say(advice) end
  if seems_disabled("midiouts", route.output) or seems_disabled("midiins", route.input) then
    remarks[1] = "If you hear nothing: " .. advice
  end
  route.port = into
end

reaper.Undo_BeginBlock()
for _, route in ipairs(routes) do apply(route, tonumber(answer[1][2]), remarks) end
reaper.Undo_EndBlock("Route tracks through Hairpin", -1)
reaper.TrackList_AdjustWindows(false)
reaper.UpdateArrange()
if #remarks > 0 then link.say(table.concat(remarks, "\n")) end
