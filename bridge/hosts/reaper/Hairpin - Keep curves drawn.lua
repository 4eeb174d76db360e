-- Stays running, and keeps the curves of the watched tracks drawn. Run it again to stop it.
-- It makes no undo points, so Undo takes back your own edit and the curves follow.

local folder = debug.getinfo(1, "S").source:match("^@(.*[/\\])")
local link = dofile(folder .. "hairpin_link.lua")
local project = loadfile(folder .. "hairpin_project.lua")(link)

local PLAYING, RECORDING, DO_NOT_WAIT = 1, 4, -2
local SLICE_S = 0.012 -- of one tick, which REAPER runs about 30 times a second
local HEARTBEAT_S, PLAYHEAD_S = 2, 0.25 -- between messages that hold no changes
local RENDERING, YES_NO, YES = 0x40000000, 4, 6
local STILL_S = 0.06 -- since the last edit, before anything is drawn
local UNREAD_S, RESTART_S, MOST_STARTS = 2, 30, 3

local connection -- all that we know of the open project, and that the bridge knows of it
local posted_s, started_s, starts = -math.huge, -math.huge, 0

local function new_connection(is_afresh)
  local tab, path = reaper.EnumProjects(-1, "")
  return {tab = tab, path = path, id = reaper.genGuid(""), serial = 0, summaries = {}, patches = {}, is_afresh = is_afresh}
end

local function post(rows)
  connection.serial, posted_s = connection.serial + 1, reaper.time_precise()
  connection.is_playing = reaper.GetPlayState() & PLAYING ~= 0
  local playhead_s = connection.is_playing and reaper.GetPlayPosition() or ""
  return link.post("to-bridge", rows, connection.id, connection.serial, playhead_s)
end

local function disconnect()
  if connection.serial > 0 then post({{"bye"}}) end
end

local function watches_any()
  for index = 0, reaper.CountTracks(0) - 1 do
    if link.is_watched(reaper.GetTrack(0, index)) then return true end
  end
  return false
end

-- Scans tracks until `until_s`. Once all are scanned, returns a message if anything has changed.
local function scan(until_s)
  local state = connection.scan
  while state.index < reaper.CountTracks(0) do
    local track = reaper.GetTrack(0, state.index)
    local snapshot = project.snapshot(track, link.is_watched(track))
    if snapshot.summary ~= connection.summaries[snapshot.guid] then project.describe(snapshot, state.rows) end
    state.summaries[snapshot.guid], state.order[#state.order + 1] = snapshot.summary, snapshot.guid
    state.index, state.end_s = state.index + 1, math.max(state.end_s, snapshot.end_s)
    if reaper.time_precise() > until_s then return nil end
  end
  local name, was = project.names()
  connection.was = was ~= "" and was or connection.was or ""
  local whole = project.ruler(state.end_s)
  table.move({state.order, {"project", name, connection.was}}, 1, 2, #whole + 1, whole)
  local summary = project.summary(whole)
  local has_changed = #state.rows > 0 or summary ~= connection.summary
  connection.scan, connection.summaries, connection.summary = nil, state.summaries, summary
  if connection.serial == 0 then -- the first message describes the whole project
    whole[#whole + 1] = project.cue()
    whole[#whole + 1] = connection.is_afresh and {"afresh"} or nil
  end
  return has_changed and table.move(whole, 1, #whole, #state.rows + 1, state.rows)
end

-- Applies queued patches until `until_s`. Returns the text of an error, if there is one.
local function draw(until_s)
  repeat
    local row = table.remove(connection.patches, 1)
    local must_look, problem = project.apply(row)
    if problem then return problem end
    if must_look then connection.summaries[row[2]] = nil end
  until #connection.patches == 0 or reaper.time_precise() > until_s
  connection.changes = nil -- the bridge must hear how the takes are now
  reaper.MarkProjectDirty(0)
  reaper.UpdateArrange()
end

-- Asks whether to go on without what the project was drawn with. Returns "" where the user says no.
local function ask_to_start_afresh(reason)
  local question = reason .. "\n\nStart from the defaults for what is missing? That redraws Hairpin's curves."
  if reaper.ShowMessageBox(question, "Hairpin", YES_NO) ~= YES then return "" end
  connection = new_connection(true)
end

-- Reads the bridge's message and queues its patches. Returns the text of an error, if it sent one.
local function read_message()
  local rows, heading = link.collect("to-script")
  for _, row in ipairs(rows or {}) do
    if row[1] == "error" then return row[2] end
    if heading[2] == connection.id and row[1] == "ask" then return ask_to_start_afresh(row[2]) end
    if heading[2] == connection.id and row[1] == "lost" then connection = new_connection() end
    if heading[2] == connection.id then connection.patches[#connection.patches + 1] = row end
  end
end

-- Starts the bridge if our last message has gone unread. Returns an error after a few tries.
local function start_bridge_if_absent(now_s)
  if now_s - posted_s < UNREAD_S or now_s - started_s < RESTART_S then return nil end
  if starts == MOST_STARTS then return link.NO_ANSWER end
  started_s, starts = now_s, starts + 1
  link.run("start", DO_NOT_WAIT)
end

-- Does one tick of reading, drawing or scanning. Returns the text of an error that ends the script.
local function work()
  local now_s = reaper.time_precise()
  local tab, path = reaper.EnumProjects(-1, "")
  if tab ~= connection.tab or path ~= connection.path then
    disconnect()
    connection = new_connection()
  end
  local problem = read_message()
  if problem then return problem end

  -- Deferred scripts go on running during a render or a freeze.
  local is_busy = reaper.GetPlayState() & RECORDING ~= 0 or reaper.EnumProjects(RENDERING, "") ~= nil
  local changes = reaper.GetProjectStateChangeCount(0)
  if changes ~= connection.seen then connection.seen, connection.edited_s = changes, now_s end
  local is_dragging = reaper.JS_Mouse_GetState and reaper.JS_Mouse_GetState(1) == 1 -- from an optional extension
  if not is_busy and not is_dragging and #connection.patches > 0 and now_s - connection.edited_s >= STILL_S then
    problem = draw(now_s + SLICE_S)
    connection.seen = reaper.GetProjectStateChangeCount(0)
    return problem
  end

  if not is_busy and changes ~= connection.changes then
    if not watches_any() then
      disconnect()
      connection = new_connection()
    else
      connection.scan = {index = 0, end_s = 0, rows = {}, summaries = {}, order = {"order"}}
    end
    connection.changes = changes
  end
  if not connection.scan and connection.serial == 0 then return nil end
  if reaper.file_exists(link.path("to-bridge")) then return start_bridge_if_absent(now_s) end
  if connection.serial > 0 then started_s, starts = -math.huge, 0 end

  local message = not is_busy and connection.scan and scan(now_s + SLICE_S)
  local is_moving = connection.is_playing or reaper.GetPlayState() & PLAYING ~= 0
  if message or (connection.serial > 0 and now_s - posted_s > (is_moving and PLAYHEAD_S or HEARTBEAT_S)) then
    if not post(message or {}) then return "Hairpin cannot write to " .. link.mailbox .. "." end
  end
end

local function tick()
  local problem = work()
  if not problem then return reaper.defer(tick) end
  if problem ~= "" then link.say(problem) end
end

local _, _, section, command = reaper.get_action_context()
local function set_toolbar_button(state)
  reaper.SetToggleCommandState(section, command, state)
  reaper.RefreshToolbar2(section, command)
end

if not link.mailbox then return link.say(link.NO_ANSWER) end
if not watches_any() then
  if reaper.CountSelectedTracks(0) == 0 then return link.say("Select the tracks to keep drawn.") end
  link.watch(link.selected_tracks(), true)
end
if reaper.set_action_options then reaper.set_action_options(1) end -- REAPER 6 asks instead

set_toolbar_button(1)
connection = new_connection()
os.remove(link.path("to-script"))
reaper.atexit(function()
  disconnect()
  set_toolbar_button(0)
end)
reaper.defer(tick)
