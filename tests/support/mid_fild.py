"""A made-up MID-FiLD whose labels have known manners, and a server on loopback that offers it.

The manners are random blends of plain habits, and owe nothing to Hairpin's own table of moods.
"""

import contextlib
import io
import random
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from hairpin.model.files import smf
from hairpin.model.files.writing import compose
from hairpin.model.music.curve import Curve, blurred
from hairpin.model.music.moods import MOOD_NAMES
from hairpin.model.music.notes import end_of
from hairpin.model.music.roles import ROLE_NAMES
from hairpin.model.music.tempo import Bar
from hairpin.model.player.features import centre_of
from hairpin.training.measure.metrics import shape
from hairpin.training.measure.playing import settings_of, whole_phrases

from .material import melody

THEIRS = """bamboo_flute bassoon brass_ensemble clarinet fiddle flute horn oboe sax string_cello
string_double_bass string_viola string_violin trombone trumpet tuba whistle woodwind_ensemble"""
FRAME_S = 0.05


def manner(notes, shares):
    """The curve, with no noise, of labels that count by those shares. Its spread is 1."""
    times_s = np.arange(0, end_of(notes), FRAME_S)
    rows = np.array(notes)
    start_s, length_s, pitch, _ = rows[rows[:, 0].searchsorted(times_s + 1e-3) - 1].T
    place, left_s = ((times_s - start_s) / length_s).clip(0, 1), end_of(notes) - times_s
    habits = np.array(
        [
            -np.exp(-times_s / 0.7),  # enters softly
            -np.exp(-left_s / 0.9),  # dies away
            pitch,  # follows the tune
            np.sin(np.pi * place) * length_s,  # swells in a note
            (place - 0.5) * length_s,  # grows through a note
            np.log(length_s),  # leans on long notes
        ]
    )
    habits = np.array([blurred(x - x.mean(), 2.5) / (x.std() + 1e-9) for x in habits])
    weights = np.array([0.5, 0.5, 0, 0, 0, 0])
    for label, share in shares.items():
        weights = weights + share * np.random.default_rng([*label.encode()]).normal(0, 0.6, 6)
    return Curve(times_s, weights @ habits / (weights @ habits).std())


def labels_manner(notes, instrument, role, mood):
    return manner(notes, {mood: 1, role: 0.35, instrument: 0.35})


def made_up_zip(train=3990, test=432, moods=MOOD_NAMES, count=21, noise=0.6, instruments=None):
    """The commonest mood has seven times as many phrases as the rarest."""
    draw, rng, content = random.Random(0), np.random.default_rng(0), io.BytesIO()
    table = ["id,split,instrument,track_role,mood,min_cc,max_cc"]
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for index in range(train + test):
            notes = melody(index, draw.randint(count // 2, 3 * count // 2), draw.uniform(0.7, 1.5))
            (mood,) = draw.choices(moods, np.geomspace(1, 7, len(moods)))
            labels = draw.choice(instruments or THEIRS.split()), draw.choice(ROLE_NAMES), mood
            by = round(centre_of(labels[0])) - 70  # far outside its range, a note is a keyswitch
            notes = [note._replace(pitch=note.pitch + by) for note in notes]
            curve = labels_manner(notes, *labels)
            chance = blurred(rng.normal(size=len(curve)), 10)
            values = draw.uniform(7, 15) * (curve.values + noise * chance / chance.std())
            values = np.rint(values + draw.uniform(55, 85)).clip(0, 127).astype(int)
            points = list(zip(curve.times_s.tolist(), values.tolist(), strict=True))
            bars = [Bar(2 * bar, 2) for bar in range(1 + int(end_of(notes) // 2))]
            name, split = f"MID_FiLD_{index + 1:04}", "train" if index < train else "test"
            file = smf.to_bytes(compose(notes, {1: points}, bars))
            archive.writestr(f"MID-FiLD_dataset/{split}/{name}.mid", file)
            table.append(",".join(map(str, (name, split, *labels, values.min(), values.max()))))
        archive.writestr("MID-FiLD_dataset/MID-FiLD_metadata.csv", "\n".join(table))
    return content.getvalue()


def recovered(performer, phrases, in_range=False):
    """For each mood, the mean r between what is played and its phrases' manners."""
    found, limits = {}, {} if in_range else {"minimum": None, "maximum": None}
    settings = [replace(x, **limits) for x in settings_of(phrases, 0, 0)]
    curves = whole_phrases(performer, phrases, settings)
    for phrase, curve in zip(phrases, curves, strict=True):
        labels = phrase.row.settings.labels
        truth = labels_manner(phrase.notes, *labels.values())
        found.setdefault(labels["mood"], []).append(shape(phrase, curve, truth))
    return {label: float(np.mean(scores)) for label, scores in sorted(found.items())}


@contextlib.contextmanager
def serving(content, status=200, length=None):
    """Yields the server. It has the file's `url`, and counts the `requests`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests += 1
            self.send_response(status)
            self.send_header("Content-Length", str(length or len(content)))
            self.end_headers()
            with contextlib.suppress(OSError):
                self.wfile.write(content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.requests = f"http://127.0.0.1:{server.server_port}/dataset.zip", 0
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
