"""The limits on what the bridge accepts. docs/osc.md lists them for users."""

PORT_PAIRS = 8
PACKET_BYTES = 60_000
BUNDLE_DEPTH = 8
PHRASE_NOTES = 2_500
PHRASE_S = 1_800
WAITING_PHRASES = 64
SUBSCRIBERS = 8
SUBSCRIPTION_S = 10
SWEEP_ENDS_S = 1.0  # a control that is still for this long has been let go
WAITING_COMMANDS = 10_000
STEERING = {"marks": 2_000, "dragged points": 50_000, "re-rolls": 2_000, "locks": 5_000}
EXAMPLES = 64  # from other passes, to imitate
AUDITION_EVENTS = 2_000_000

EVENTS_A_SECOND = 10_000
EVENT_BURST = 30_000
BUFFERED_EVENTS = 100_000
LOOKAHEAD = {"ms": 16_000, "beats": 16, "bars": 4}
LOOKAHEAD_S = 30  # however slow the tempo

# These cap a pass without song position. Past these, the oldest superseded passes are dropped.
REMEMBERED_NOTES = 12_000  # on one channel
REMEMBERED_S = 7_200
REMEMBERED_PASSES = 256
SUPERSEDED_SONG_PASSES = 16
# The song is never forgotten. A channel that would exceed these records no more of it.
TRACK_NOTES = 30_000
TRACK_EVENTS = 100_000
REMEMBERED_SYSEX_BYTES = 1_024  # of one message
