-- A session with one MIDI track to play and one to record on.
assert(AudioEngine:set_backend("JACK", "", ""))
local session = assert(create_session(os.getenv("SESSION"), "s", 48000))
local one_port = ARDOUR.ChanCount(ARDOUR.DataType("midi"), 1)
for _, name in ipairs({"part", "tape"}) do
  session:new_midi_track(one_port, one_port, false, ARDOUR.PluginInfo(), nil, nil, 1, name,
    ARDOUR.PresentationInfo.max_order, ARDOUR.TrackMode.Normal, false)
end
session:save_state("", false, false, false, false, false)
close_session()
print("finished")
