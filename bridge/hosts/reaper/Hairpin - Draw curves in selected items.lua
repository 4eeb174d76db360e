-- Draws editable curves into the selected MIDI items, in one undo step. Hairpin hears the whole
-- project and reads its markers. Only the driven controllers change.

local folder = debug.getinfo(1, "S").source:match("^@(.*[/\\])")
local link = dofile(folder .. "hairpin_link.lua")
local project = loadfile(folder .. "hairpin_project.lua")(link)
local YES_NO_CANCEL, YES, CANCEL = 3, 6, 2

local request, is_any_selected = project.whole()
if not is_any_selected then return link.say("Select the MIDI items to draw in.") end

local answer = link.ask("draw", request)
if not answer then return end

-- The patches that keep the user's points come first. Those after "or" replace them.
local patches, remarks, cue = {}, {}, nil
for _, row in ipairs(answer) do
  if row[1] == "or" then
    local reply = reaper.ShowMessageBox("Some of these items hold a curve of yours. Replace it?", "Hairpin", YES_NO_CANCEL)
    if reply == CANCEL then return end
    if reply ~= YES then break end
    patches = {}
  elseif row[1] == "remark" then
    remarks[#remarks + 1] = row[2]
  elseif row[1] == "cue" then
    cue = row
  else
    patches[#patches + 1] = row
  end
end
if #patches > 0 then
  reaper.Undo_BeginBlock()
  patches[#patches + 1] = cue
  for _, row in ipairs(patches) do
    local _, problem = project.apply(row)
    remarks[#remarks + 1] = problem
    if problem then break end
  end
  reaper.Undo_EndBlock("Draw Hairpin curves", -1)
  reaper.UpdateArrange()
end
if #remarks > 0 then link.say(table.concat(remarks, "\n")) end
