-- Plays the part through Hairpin with clock, twice, and records both passes.
assert(AudioEngine:set_backend("JACK", "", ""))
local session = assert(load_session(os.getenv("SESSION"), "s"))
local by_user = ARDOUR.TransportRequestSource.TRS_UI
sleep(1)
for _, source in ipairs({"part/midi_out 1", "MIDI Clock out"}) do
  assert(AudioEngine:connect(source, "Hairpin In:Hairpin In") == 0)
end
assert(AudioEngine:connect("Hairpin Out:Hairpin Out", "tape/midi_in 1") == 0)
local tape = session:route_by_name("tape"):to_track()
tape:rec_enable_control():set_value(1, PBD.GroupControlDisposition.NoGroup)
print("rolling")
for _ = 1, 2 do
  session:request_locate(0, false, ARDOUR.LocateTransportDisposition.MustStop, by_user)
  sleep(1)
  session:maybe_enable_record(false)
  session:request_roll(by_user)
  repeat sleep(0.1) until session:transport_sample() > 48000 * tonumber(os.getenv("SECONDS_LONG"))
  session:request_stop(false, false, by_user)
  sleep(1)
end
session:save_state("", false, false, false, false, false)
close_session()
print("finished")
