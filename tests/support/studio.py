"""The resident script in real Lua, and the real watcher and model, taking turns on one thread."""

from hairpin.bridge.service.cues.cue import Cue
from hairpin.bridge.service.reaper import mailbox
from hairpin.bridge.service.reaper.watcher import Watcher
from hairpin.cli.main import main
from hairpin.model.music.direction import Direction
from support.material import melody, performer
from support.reaper import item, miss
from support.reaper_stand_in.api import Reaper
from support.reaper_stand_in.session import Track

CLOSE = 2.1  # a point is rounded, and a ramp stands for steps


class Studio:
    """It is the watcher's session too."""

    model = "default"

    def __init__(self, scripts, project, osc_port=7430):
        self.osc_port = osc_port
        self.reaper, self.direction, self.offers = Reaper(scripts, project), Direction(), []
        self.reaper.launch = lambda _: None
        self.project, self.piece, self.warnings = project, None, []
        self.restart_bridge()
        self.reaper.run("Keep curves drawn")
        self.settle()

    def restart_bridge(self):
        self.watcher = Watcher(self, self.warnings.append, self.osc_port)

    def host(self, piece, project, done, cue):
        self.piece, self._done = piece, done
        self.offers.append((project, cue))
        self.steer(cue.direction if cue else self.direction)

    def unhost(self):
        self.piece = None

    def steer(self, direction):
        self.direction, self.performance = direction, performer().perform(self.piece, direction)
        cue = Cue.of(self.piece, direction, self.model)
        self._done(self.piece, self.performance, cue)

    def settle(self):
        """Gives the points that were written. The two must come to rest."""
        self.reaper.written, quiet = [], 0
        for _ in range(200):
            before = len(self.reaper.written)
            self.reaper.skipped_s += 1 / 40
            self.reaper.tick()
            has_mail = any(mailbox.mailbox(self.osc_port).glob("to-*"))
            self.watcher.turn()
            quiet = 0 if has_mail or len(self.reaper.written) > before else quiet + 1
            if quiet == 8:
                return self.reaper.written
        raise AssertionError("they never came to rest")

    def edit(self, item, change):
        with self.project.edit(item.source):
            change(item.source)
        self.project.add_undo_point("An edit")
        return self.settle()

    def miss(self, track, index=0, **options):
        return miss(track.items[index], self.piece, self.performance, track.guid, **options)


def in_this_process(command):
    """It saves loading torch again."""
    return main(command[command.index("hairpin.cli") + 1 :])


def violin(seed=1, count=24, **options):
    return Track("Violin", [item(melody(seed, count, rests=0.15), **options)])


def transpose(source, index=3):
    note = source.notes[index]
    source.notes[index] = note._replace(pitch=note.pitch + 7)


def move_point(source, index, by=30):
    point = source.controls[index]
    source.controls[index] = point._replace(value=(point.value + by) % 128)
    return source.controls[index]
