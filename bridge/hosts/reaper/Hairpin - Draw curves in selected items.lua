-- Draws editable curves into the selected MIDI items, with the open cue's settings, in one undo
-- step. Items on one track are shaped as one line. Only the driven controller changes.

local link = dofile(debug.getinfo(1, "S").source:match("^@(.*[/\\])") .. "hairpin_link.lua")
local CONTROL, YES_NO_CANCEL, YES, CANCEL = 0xB0, 3, 6, 2

local function each_control(take, act)
  local _, _, count = reaper.MIDI_CountEvts(take)
  for index = count - 1, 0, -1 do -- backwards, so that deleting shifts nothing still to come
    local _, _, muted, ppq, kind, channel, number, value = reaper.MIDI_GetCC(take, index)
    if kind == CONTROL then act(index, ppq, channel, number, value, muted) end
  end
end

local function describe(request, entry, id)
  local take, track = entry.take, reaper.GetMediaItem_Track(entry.item)
  local function seconds(ppq) return reaper.MIDI_GetProjTimeFromPPQPos(take, ppq) end
  local number = math.floor(reaper.GetMediaTrackInfo_Value(track, "IP_TRACKNUMBER"))
  local channel = select(2, link.mark_of(track)) or 0
  local name = link.name_of(track):gsub(" %(notes%)$", "")
  request[#request + 1] = {"item", id, number, channel, entry.start_s, entry.end_s, name}
  local _, notes = reaper.MIDI_CountEvts(take)
  for index = 0, notes - 1 do
    local _, _, muted, from, to, played_on, pitch, velocity = reaper.MIDI_GetNote(take, index)
    local start_s, end_s = math.max(seconds(from), entry.start_s), math.min(seconds(to), entry.end_s)
    if not muted and end_s > start_s then
      request[#request + 1] = {"note", played_on, start_s, end_s - start_s, pitch, velocity}
    end
  end
  each_control(take, function(_, ppq, played_on, controller, value, muted)
    if not muted and seconds(ppq) <= entry.end_s then
      request[#request + 1] = {"cc", played_on, controller, math.max(seconds(ppq), entry.start_s), value}
    end
  end)
end

-- A row is: curve, item, channel, controller, had one, then time, value and shape for each point.
local function draw(entry, row)
  local take, channel, controller = entry.take, tonumber(row[3]), tonumber(row[4])
  local function ticks(time_s) return math.floor(reaper.MIDI_GetPPQPosFromProjTime(take, time_s) + 0.5) end
  local values, shapes = {}, {}
  for at = 6, #row, 3 do
    local ppq = ticks(tonumber(row[at]))
    values[ppq], shapes[ppq] = tonumber(row[at + 1]), tonumber(row[at + 2])
  end
  local first, last = ticks(entry.start_s), ticks(entry.end_s)
  local function each_driven(act)
    each_control(take, function(index, ppq, played_on, number, _, muted)
      if played_on == channel and number == controller and ppq >= first and ppq <= last and not muted then
        act(index, ppq)
      end
    end)
  end
  reaper.MIDI_DisableSort(take)
  each_driven(function(index) reaper.MIDI_DeleteCC(take, index) end)
  for ppq, value in pairs(values) do
    reaper.MIDI_InsertCC(take, false, false, ppq, CONTROL, channel, controller, value)
  end
  reaper.MIDI_Sort(take)
  each_driven(function(index, ppq) reaper.MIDI_SetCCShape(take, index, shapes[ppq] or 0, 0, true) end)
  reaper.MIDI_Sort(take)
  reaper.MarkTrackItemsDirty(reaper.GetMediaItem_Track(entry.item), entry.item)
end

local entries, request, last_s = {}, {}, 0
for index = 0, reaper.CountSelectedMediaItems(0) - 1 do
  local item = reaper.GetSelectedMediaItem(0, index)
  local take = reaper.GetActiveTake(item)
  if take and reaper.TakeIsMIDI(take) then
    local start_s = reaper.GetMediaItemInfo_Value(item, "D_POSITION")
    local end_s = start_s + reaper.GetMediaItemInfo_Value(item, "D_LENGTH")
    entries[#entries + 1] = {item = item, take = take, start_s = start_s, end_s = end_s}
    describe(request, entries[#entries], #entries)
    last_s = math.max(last_s, end_s)
  end
end
if #entries == 0 then return link.say("Select the MIDI items to draw in.") end

local measure = 0
repeat
  local line_s = reaper.TimeMap2_beatsToTime(0, 0, measure)
  request[#request + 1], measure = {"bar", line_s}, measure + 1
until line_s >= last_s

local answer = link.ask("draw", request)
if not answer then return end

local curves, remarks, replaces = {}, {}, nil
for _, row in ipairs(answer) do
  if row[1] == "curve" and row[5] == "1" and replaces == nil then
    replaces = reaper.ShowMessageBox("Some of these items hold a curve already. Replace it?", "Hairpin", YES_NO_CANCEL)
    if replaces == CANCEL then return end
  end
  if row[1] == "remark" then
    remarks[#remarks + 1] = row[2]
  elseif row[5] == "0" or replaces == YES then
    curves[#curves + 1] = row
  end
end
if #curves > 0 then
  reaper.Undo_BeginBlock()
  for _, row in ipairs(curves) do draw(entries[tonumber(row[2])], row) end
  reaper.Undo_EndBlock("Draw Hairpin curves", -1)
  reaper.UpdateArrange()
end
if #remarks > 0 then link.say(table.concat(remarks, "\n")) end
