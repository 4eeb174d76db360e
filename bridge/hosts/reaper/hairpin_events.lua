-- Changes the points or the velocities of a take in one write. Calls for single events are slow on a long take.

local events = {}
local EVENT, CONTROL, NOTE_OFF, NOTE_ON, MUTED = "<i4Bs4", 0xB0, 0x80, 0x90, 2
local TICK_ZERO = 1 << 39

-- Unpacks a string of point keys, which Hairpin's points.py describes.
local function keys_in(packed)
  local keys = {}
  for at = 1, #packed, 8 do keys[#keys + 1] = ("<i8"):unpack(packed, at) end
  return keys
end

local function tick_of(key)
  return (key >> 10 & (1 << 40) - 1) - TICK_ZERO
end

-- Returns the note events of a buffer as one string, to compare before and after a write.
function events.notes_in(buffer)
  local notes, at, tick, unpack, padded = {}, 1, 0, string.unpack, buffer .. "\0"
  while at <= #buffer do -- it runs twice for each write, so it reads no more than it must
    local gap, flags, size, status = unpack("<i4BI4B", padded, at)
    tick = tick + gap
    if size > 0 and status & 0xE0 == NOTE_OFF then -- or a note-on
      notes[#notes + 1] = ("<i8B"):pack(tick, flags & MUTED) .. buffer:sub(at + 9, at + 8 + size)
    end
    at = at + 9 + size
  end
  return table.concat(notes)
end

-- Returns the event buffer without the lost points and with the gained ones.
-- A new point goes before the notes that start on its tick. The last event marks the source's end.
local function patched(buffer, lost, gained)
  local is_lost, chunks, at, tick, written, next_key, was_dropped = {}, {}, 1, 0, 0, 1, false
  local first_tick, last_tick = math.huge, -math.huge -- events outside them are copied as they are
  for _, keys in ipairs({lost, gained}) do
    for _, key in ipairs(keys) do
      is_lost[key] = is_lost[key] or keys == lost
      first_tick, last_tick = math.min(first_tick, tick_of(key)), math.max(last_tick, tick_of(key))
    end
  end
  table.sort(gained, function(a, b) return tick_of(a) < tick_of(b) end)
  local function write(place, flags, message)
    chunks[#chunks + 1], written = EVENT:pack(place - written, flags, message), place
  end
  while at <= #buffer do
    local gap, size = string.unpack("<i4xI4", buffer, at)
    if tick + gap >= first_tick or at + 9 + size > #buffer then break end
    at, tick = at + 9 + size, tick + gap
  end
  chunks[1], written = buffer:sub(1, at - 1), tick
  while at <= #buffer and tick <= last_tick do
    local gap, flags, message
    gap, flags, message, at = EVENT:unpack(buffer, at)
    tick = tick + gap
    local status, number, value = message:byte(1, 3)
    local kind = (status or 0) & 0xF0
    local before = (kind == NOTE_ON or at > #buffer) and tick + 1 or tick
    while gained[next_key] and tick_of(gained[next_key]) < before do
      local key = gained[next_key]
      write(tick_of(key), (key & 7) << 4, string.char(CONTROL | key >> 57, key >> 50 & 127, key >> 3 & 127))
      next_key = next_key + 1
    end
    local is_dropped = was_dropped and message:sub(1, 7) == "\255\15CCBZ " -- the curve of the point before
    if kind == CONTROL and value and flags & MUTED == 0 and at <= #buffer then
      is_dropped = is_lost[((status & 15) << 7 | number) << 50 | (tick + TICK_ZERO) << 10 | value << 3 | flags >> 4 & 7]
    end
    if not is_dropped then write(tick, flags, message) end
    was_dropped = is_dropped
  end
  return table.concat(chunks) .. buffer:sub(at)
end

-- Writes a take's events. If its notes are not then `notes`, puts `before` back and returns false.
local function write_checked(take, buffer, notes, before)
  reaper.MIDI_SetAllEvts(take, buffer)
  local is_safe = events.notes_in(select(2, reaper.MIDI_GetAllEvts(take, ""))) == notes
  if not is_safe then reaper.MIDI_SetAllEvts(take, before) end
  return is_safe
end

-- Removes and adds points in a take. Returns false, having done nothing, if that would change a note.
function events.patch(take, lost, gained)
  local _, before = reaper.MIDI_GetAllEvts(take, "")
  return write_checked(take, patched(before, keys_in(lost), keys_in(gained)), events.notes_in(before), before)
end

-- Gives a take's unmuted notes those velocities, a byte each. Returns false as events.patch does.
function events.set_velocities(take, velocities)
  local _, before = reaper.MIDI_GetAllEvts(take, "")
  local chunks, at, count = {}, 1, 0
  while at <= #before do
    local gap, flags, message
    gap, flags, message, at = EVENT:unpack(before, at)
    local status, _, velocity = message:byte(1, 3)
    if (velocity or 0) > 0 and status & 0xF0 == NOTE_ON and flags & MUTED == 0 and at <= #before then
      count = count + 1
      message = message:sub(1, 2) .. velocities:sub(count, count)
    end
    chunks[#chunks + 1] = EVENT:pack(gap, flags, message)
  end
  local after = table.concat(chunks)
  return count == #velocities and write_checked(take, after, events.notes_in(after), before)
end

return events
