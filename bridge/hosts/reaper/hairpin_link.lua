-- Shared by Hairpin's scripts. REAPER's Lua has no sockets, so they exchange messages: files of
-- rows of cells, as Hairpin's mailbox.py describes. No name ever enters a command line.

local link = {}
local VERSION = "hairpin 3"
local WAIT_MS = 120000 -- for an answer, while REAPER is blocked
local folder = debug.getinfo(1, "S").source:match("^@(.*[/\\])")

link.FIXED_LANES = 2
link.NO_ANSWER = "Hairpin did not answer. Run 'hairpin install reaper' again, then 'hairpin doctor'."

function link.say(text)
  reaper.ShowMessageBox(text, "Hairpin", 0)
end

local function read(path)
  local file = io.open(path, "rb")
  if not file then return nil end
  local content = file:read("a")
  file:close()
  return content
end

-- 'hairpin install' writes these four lines, since REAPER lacks the terminal's PATH and variables.
local python, port, home
python, port, link.mailbox, home = (read(folder .. "setup.txt") or ""):match("^(.-)\r?\n(%d+)\r?\n([^\r\n]+)\r?\n([^\r\n]+)")

-- Runs 'hairpin reaper JOB'. Returns the exit code and the output, or nil where it failed or took too long.
function link.run(job, wait_ms)
  local command = '%s -P -m hairpin.cli reaper %s "%s" --osc-port %s --home "%s"'
  return reaper.ExecProcess(command:format(python, job, link.mailbox, port, home), wait_ms)
end

function link.path(name)
  return link.mailbox .. "/" .. name
end

-- Writes a message file atomically, with `...` as its heading. Returns whether that worked.
function link.post(name, rows, ...)
  reaper.RecursiveCreateDirectory(link.mailbox, 0)
  local draft = link.path(name .. ".draft")
  local file = io.open(draft, "wb")
  if not file then return false end
  local is_written = true
  for index = 0, #rows do
    local row = rows[index] or {VERSION, ...}
    local chunks = {("<I4"):pack(#row)}
    for at, cell in ipairs(row) do chunks[at + 1] = ("<s4"):pack(tostring(cell)) end
    is_written = is_written and file:write(table.concat(chunks))
  end
  is_written = file:close() and is_written
  os.remove(link.path(name))
  return is_written and os.rename(draft, link.path(name))
end

-- Reads and deletes a message file, if there is one. Returns its rows and its heading.
function link.collect(name)
  local content = read(link.path(name))
  if not content or not os.remove(link.path(name)) then return nil end
  local rows, at = {}, 1
  local is_whole = pcall(function()
    while at <= #content do
      local row, count = {}, nil
      count, at = ("<I4"):unpack(content, at)
      for index = 1, count do row[index], at = ("<s4"):unpack(content, at) end
      rows[#rows + 1] = row
    end
  end)
  if not is_whole or #rows == 0 then return {{"error", "A message from Hairpin is damaged. Run the script again."}}, {} end
  if rows[1][1] ~= VERSION then return {{"error", "These scripts are of another version. Run 'hairpin install reaper'."}}, {} end
  return rows, table.remove(rows, 1)
end

-- Runs a job on the rows and waits. Returns the answer's rows, or nil and the reason.
function link.request(job, rows)
  if not link.mailbox or not link.post("request", rows) then return nil, link.NO_ANSWER end
  os.remove(link.path("answer"))
  local last_line = (link.run(job, WAIT_MS) or ""):match("\n([^\r\n]+)%s*$")
  local answer = link.collect("answer")
  if not answer then return nil, link.NO_ANSWER .. (last_line and "\n\nIt said: " .. last_line:sub(-300) or "") end
  if answer[1] and answer[1][1] == "error" then return nil, answer[1][2] end
  return answer
end

-- Does the same as link.request, but shows the user the reason for a failure.
function link.ask(job, rows)
  local answer, problem = link.request(job, rows)
  return answer or link.say(problem)
end

function link.text_of(track, key)
  return select(2, reaper.GetSetMediaTrackInfo_String(track, key, "", false)) or ""
end

function link.set_text(track, key, text)
  reaper.GetSetMediaTrackInfo_String(track, key, text, true)
end

function link.name_of(track)
  return link.text_of(track, "P_NAME")
end

function link.selected_tracks()
  local tracks = {}
  for index = 1, reaper.CountSelectedTracks(0) do tracks[index] = reaper.GetSelectedTrack(0, index - 1) end
  return tracks
end

function link.is_watched(track)
  return link.text_of(track, "P_EXT:hairpin_watched") == "1"
end

-- Sets whether the tracks' curves are kept drawn, as one undo step.
function link.watch(tracks, is_watched)
  reaper.Undo_BeginBlock()
  for _, track in ipairs(tracks) do link.set_text(track, "P_EXT:hairpin_watched", is_watched and "1" or "") end
  reaper.Undo_EndBlock(is_watched and "Watch tracks with Hairpin" or "Stop watching tracks with Hairpin", -1)
end

-- Marks a routed track as "notes" or "sound", with its channel in the bridge. One that plays on
-- several MIDI channels has a whole pair of ports, from that channel on.
function link.mark(track, side, channel, is_wide)
  link.set_text(track, "P_EXT:hairpin", side .. " " .. channel .. (is_wide and " wide" or ""))
end

-- Returns a routed track's side, channel and whether it is wide. The side is nil if unrouted.
function link.mark_of(track)
  local side, channel, rest = link.text_of(track, "P_EXT:hairpin"):match("^(%a+) (%d+)(.*)$")
  return side, channel and math.tointeger(tonumber(channel)), rest == " wide"
end

-- Returns the routes by channel, and the set of duplicated tracks, which carry another's mark.
function link.routes()
  local routes, duplicates = {}, {}
  for index = 0, reaper.CountTracks(0) - 1 do
    local track = reaper.GetTrack(0, index)
    local side, channel, is_wide = link.mark_of(track)
    if side then
      routes[channel] = routes[channel] or {channel = channel, is_wide = is_wide}
      if routes[channel][side] then duplicates[track] = true else routes[channel][side] = track end
    end
  end
  return routes, duplicates
end

-- Moves items to another track. On a track with fixed lanes, each keeps its lane.
function link.move_items(items, from, to)
  local get, set = reaper.GetMediaTrackInfo_Value, reaper.SetMediaTrackInfo_Value
  local has_lanes = get(from, "I_FREEMODE") == link.FIXED_LANES
  if has_lanes then
    set(to, "I_FREEMODE", link.FIXED_LANES)
    set(to, "I_NUMFIXEDLANES", math.max(get(from, "I_NUMFIXEDLANES"), get(to, "I_NUMFIXEDLANES")))
    for lane = 0, math.floor(get(from, "I_NUMFIXEDLANES")) - 1 do
      set(to, "C_LANEPLAYS:" .. lane, get(from, "C_LANEPLAYS:" .. lane))
    end
  end
  for _, item in ipairs(items) do
    local lane = has_lanes and reaper.GetMediaItemInfo_Value(item, "I_FIXEDLANE")
    reaper.MoveMediaItemToTrack(item, to)
    if lane then reaper.SetMediaItemInfo_Value(item, "I_FIXEDLANE", lane) end
  end
  if has_lanes then reaper.UpdateTimeline() end
end

-- What routing changes on the sampler's track, and what each is on a new track.
link.ROUTED = {I_RECINPUT = 0, I_RECMODE = 0, I_RECMON = 1, I_RECARM = 0, I_MIDI_INPUT_CHANMAP = -1}

return link
