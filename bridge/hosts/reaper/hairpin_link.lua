-- Shared by Hairpin's scripts. REAPER's Lua has no sockets, so they ask the hairpin command.
-- Requests and answers are files of tab-separated rows: no name ever enters a command line.

local link = {}
local folder = debug.getinfo(1, "S").source:match("^@(.*[/\\])")

function link.say(text)
  reaper.ShowMessageBox(text, "Hairpin", 0)
end

local function read(name)
  local file = io.open(folder .. name, "rb")
  if not file then return nil end
  local text = file:read("a")
  file:close()
  return text
end

local function write_request(rows)
  local file = assert(io.open(folder .. "request.txt", "wb"))
  for _, row in ipairs(rows) do
    local cells = {}
    for index, cell in ipairs(row) do cells[index] = tostring(cell):gsub("[\t\r\n]", " ") end
    file:write(table.concat(cells, "\t"), "\n")
  end
  file:close()
end

-- The answer's rows, or nil once the user has been told why there is none.
function link.ask(job, rows)
  local python = (read("python.txt") or ""):match("[^\r\n]*")
  write_request(rows)
  os.remove(folder .. "answer.txt")
  reaper.ExecProcess(('"%s" -P -m hairpin.cli reaper %s "%srequest.txt"'):format(python, job, folder), 0)
  local text = read("answer.txt")
  os.remove(folder .. "request.txt")
  os.remove(folder .. "answer.txt")
  if not text then
    return link.say("Hairpin did not answer. Run 'hairpin install reaper' again, then 'hairpin doctor'.")
  end
  local answer = {}
  for line in text:gmatch("[^\r\n]+") do
    local row = {}
    for cell in (line .. "\t"):gmatch("([^\t]*)\t") do row[#row + 1] = cell end
    if row[1] == "error" then return link.say(row[2]) end
    answer[#answer + 1] = row
  end
  return answer
end

function link.name_of(track)
  return select(2, reaper.GetSetMediaTrackInfo_String(track, "P_NAME", "", false))
end

-- A routed track is marked "notes" or "sound", with its channel in the bridge.
function link.mark(track, side, channel)
  reaper.GetSetMediaTrackInfo_String(track, "P_EXT:hairpin", side .. " " .. channel, true)
end

function link.mark_of(track)
  local _, text = reaper.GetSetMediaTrackInfo_String(track, "P_EXT:hairpin", "", false)
  local side, channel = (text or ""):match("^(%a+) (%d+)$")
  return side, channel and math.tointeger(tonumber(channel))
end

return link
