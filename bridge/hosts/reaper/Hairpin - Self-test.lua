-- Tries all that Hairpin assumes of REAPER in a new project tab, and prints a report to paste into a
-- bug report. It touches no other project, and the report holds no names or paths of yours.

local folder = debug.getinfo(1, "S").source:match("^@(.*[/\\])")
local link = dofile(folder .. "hairpin_link.lua")
local events = dofile(folder .. "hairpin_events.lua")
local project = loadfile(folder .. "hairpin_project.lua")(link)
local NEW_EMPTY_TAB, CLOSE_TAB, GLUE, AS_ITS_FILE = 41929, 40860, 40362, 8
local KEY, LINEAR = "P_EXT:hairpin_test", 1
local scratch -- the tab in which all is tried

-- Runs an edit as one undo step, and returns its results.
local function edit(act)
  reaper.Undo_BeginBlock()
  local results = table.pack(pcall(act))
  reaper.Undo_EndBlock("Hairpin's self-test", -1)
  if not results[1] then error(results[2], 0) end
  return table.unpack(results, 2, results.n)
end

-- Creates a selected item of eight notes on a new track, and its take. Two of one pitch are made to overlap.
local function new_part()
  return edit(function()
    reaper.SelectAllMediaItems(0, false)
    reaper.InsertTrackAtIndex(0, false)
    local track = reaper.GetTrack(0, 0)
    link.set_text(track, "P_NAME", "Violin")
    local item = reaper.CreateNewMIDIItemInProj(track, 0, 16, true)
    local take = reaper.GetActiveTake(item)
    for index, pitch in ipairs({67, 67, 71, 72, 74, 72, 71, 67}) do
      local first, last = 2 * index - 2, 2 * index + (index == 1 and 0.5 or 0)
      local start, stop = reaper.MIDI_GetPPQPosFromProjQN(take, first), reaper.MIDI_GetPPQPosFromProjQN(take, last)
      reaper.MIDI_InsertNote(take, false, false, start, stop, 0, pitch, 80, true)
    end
    reaper.MIDI_Sort(take)
    reaper.SetMediaItemSelected(item, true)
    return item, take
  end)
end

local function text_of(take)
  return select(2, reaper.GetSetMediaItemTakeInfo_String(take, KEY, "", false)) or ""
end

local function set_text(take, text)
  edit(function() reaper.GetSetMediaItemTakeInfo_String(take, KEY, text, true) end)
end

local function notes_of(take)
  return events.notes_in(select(2, reaper.MIDI_GetAllEvts(take, "")))
end

-- Saves the tab and opens it again, which may give it another identity.
local function reopen()
  reaper.Main_SaveProjectEx(scratch, link.path("self-test.rpp"), AS_ITS_FILE)
  reaper.Main_openProject("noprompt:" .. link.path("self-test.rpp"))
  scratch = reaper.EnumProjects(-1, "")
end

local function first_take()
  return reaper.GetActiveTake(reaper.GetTrackMediaItem(reaper.GetTrack(0, 0), 0))
end

-- Each is a name and a function. It returns true where REAPER does what Hairpin needs, or else a finding.
local checks = {
  {"A take keeps a text of 1 MB, saved and reopened", function()
    set_text(select(2, new_part()), ("x"):rep(1 << 20))
    reopen()
    return #text_of(first_take()) == 1 << 20
  end},
  {"A project keeps a text of 3 MB, saved and reopened", function()
    reaper.SetProjExtState(0, "hairpin", "test", ("x"):rep(3 << 20))
    reopen()
    local length = #select(2, reaper.GetProjExtState(0, "hairpin", "test"))
    reaper.SetProjExtState(0, "hairpin", "test", "")
    return length == 3 << 20
  end},
  {"Both halves of a split keep the text", function()
    local item, take = new_part()
    set_text(take, "kept")
    local right = edit(function() return reaper.SplitMediaItem(item, reaper.TimeMap2_QNToTime(0, 8)) end)
    return text_of(reaper.GetActiveTake(item)) == "kept" and text_of(reaper.GetActiveTake(right)) == "kept"
  end},
  {"A glued item's text", function()
    set_text(select(2, new_part()), "kept")
    edit(function() reaper.Main_OnCommand(GLUE, 0) end)
    return text_of(first_take()) == "kept" and "is kept" or "is lost"
  end},
  {"Undo takes the text back", function()
    local _, take = new_part()
    set_text(take, "first")
    set_text(take, "second")
    reaper.Undo_DoUndo2(0)
    return text_of(first_take()) == "first"
  end},
  {"Sorting notes that overlap", function()
    local _, take = new_part()
    return select(5, reaper.MIDI_GetNote(take, 0)) == reaper.MIDI_GetPPQPosFromProjQN(take, 2.5) and "leaves them" or "changes them"
  end},
  {"Writing 5,000 points", function()
    local _, take = new_part()
    local keys = {}
    for index = 1, 5000 do keys[index] = ("<i8"):pack(1 << 50 | (index + (1 << 39)) << 10 | index % 128 << 3 | LINEAR) end
    local began_s = reaper.time_precise()
    local is_safe = edit(function() return events.patch(take, "", table.concat(keys)) end)
    local took_ms = math.floor(1000 * (reaper.time_precise() - began_s))
    local is_whole = select(3, reaper.MIDI_CountEvts(take)) == 5000 and select(2, reaper.MIDI_GetCCShape(take, 9)) == LINEAR
    return is_safe and is_whole and "keeps the notes and the shapes, and takes " .. took_ms .. " ms"
  end},
  {"Message files can be written and removed", function()
    return link.post("self-test", {{"hello"}}) and link.collect("self-test")[1][1] == "hello"
  end},
  {"Renaming a file whose name has an accent", function()
    link.post("self-test", {})
    local works = os.rename(link.path("self-test"), link.path("José")) and os.remove(link.path("José"))
    os.remove(link.path("self-test"))
    return works and "works" or "fails"
  end},
  {"A short part is drawn from end to end", function()
    local _, take = new_part()
    local before = notes_of(take)
    local answer, problem = link.request("draw", (project.whole()))
    if not answer then error(problem, 0) end
    edit(function()
      for _, row in ipairs(answer) do
        if row[1] == "patch" then project.apply(row) end
      end
    end)
    return select(3, reaper.MIDI_CountEvts(take)) > 8 and notes_of(take) == before
  end},
}

if not link.mailbox then return link.say(link.NO_ANSWER) end
local own_tab = reaper.EnumProjects(-1, "")
reaper.Main_OnCommand(NEW_EMPTY_TAB, 0)
scratch = reaper.EnumProjects(-1, "")
if scratch == own_tab or reaper.CountTracks(0) > 0 then return link.say("No empty project tab opened, so nothing was tried.") end

local lines = {("Hairpin's self-test, in REAPER %s on %s"):format(reaper.GetAppVersion(), reaper.GetOS())}
for _, check in ipairs(checks) do
  local has_run, result = pcall(check[2])
  if not has_run then result = "FAILED: " .. tostring(result):gsub("[^\n]*[/\\]", ""):gsub("%s+", " ") end
  lines[#lines + 1] = ("%s: %s"):format(check[1], result == true and "ok" or result or "FAILED")
  edit(function()
    for index = reaper.CountTracks(0) - 1, 0, -1 do reaper.DeleteTrack(reaper.GetTrack(0, index)) end
  end)
end

-- A tab that has been saved closes without a question.
reaper.Main_SaveProjectEx(scratch, link.path("self-test.rpp"), AS_ITS_FILE)
if reaper.EnumProjects(-1, "") == scratch then reaper.Main_OnCommand(CLOSE_TAB, 0) end
os.remove(link.path("self-test.rpp"))
reaper.SelectProjectInstance(own_tab)
reaper.ShowConsoleMsg(table.concat(lines, "\n") .. "\n")
