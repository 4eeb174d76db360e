"""The words of markers and scores are read as a musician would."""

import random
import tomllib
from pathlib import Path

import pytest

from hairpin.model.music import words
from hairpin.model.music.markings import read_marking
from hairpin.model.music.words import ALL_LEVELS, Dynamic, Tempo, from_music_font, read_words

PP, P, MF, F, FF = (ALL_LEVELS[name] for name in ("pp", "p", "mf", "f", "ff"))
DYNAMICS = {
    Dynamic(P): "sub. p|[p]|( p )|sempre p e dolce|p sombre lourd|P dolce|piano|leise und einfach"
    "|\ue520|<sym>dynamicPiano</sym>espress.|\U0001d18f|<i>p</i>|non legato p|p grave",
    Dynamic(PP): "pp|PP|π|\ue520\ue520|\ue52b|sehr leise|pianissimo|aussi pp que possible",
    Dynamic(hairpin=1): "Cresc.|cre - scen - do|c r e s c .|poco a poco cresc.|cresendo|(cresc.)",
    Dynamic(hairpin=-1): "dim:|decresc.|de cresc.|per - den - do - si|abnehmend|dimuendo",
    Dynamic(hairpin=1, goal=FF): "cresc. sino al ff|cresc. to ff|cresc. jusqu'à ff",
    Dynamic(P, hairpin=1, goal=F): "p < f|p cresc. al f",
    Dynamic(accent="sfz"): "sfz|f z|rinf.|sforzato|\ue539|sfff",
    Dynamic(accent="fp", drop=PP): "sfpp|fpp|\ue538",
    Dynamic(F, step=1): "più f|plus fort|poco piu forte",
    Dynamic(F, step=-1): "meno f|moins f",
    Dynamic(step=-1, is_gradual=True): "immer leiser|gradually softer",
    Dynamic(ceiling=P): "sotto voce|s.v.",
    Dynamic(): "F Horn|Horn in f|f minor|f# minor|Piano solo|see p. 12|non dim.|senza cresc.|F"
    "|nicht lauter|soft mallets|<>|* The first edition has f here|mp3|Crescent|cre- do ne tras-",
}
TEMPOS = {
    Tempo(56, 1): "q = 56|q=56|♩ = c. 56|MM 1/4=56|Viertel = 56-60|crotchet = ca. 56|(\ueca5 = 56)"
    "|<sym>metNoteQuarterUp</sym> = 56|M.M. q = 56|noire = env. 56",
    Tempo(40, 1.5): "q. = 40|dotted quarter = 40|\ueca5\uecb7 = 40|♩. = 40|3/8 = 40",
    Tempo(72.5, 2): "h = 72.5|Halbe = 72,5|\U0001d15e = 72.5|\U0001d157\U0001d165 = 72.5",
    Tempo(120): "120 bpm|M.M. 120|= 120|Tempo = 120|BPM: 120",
    Tempo(returns="last"): "a tempo|A Tempo.|im Zeitmaß|au Mouvt.|in tempo",
    Tempo(returns="first"): "Tempo I|Tempo primo|1º Tempo|a tempo I°|Erstes Zeitmass|1er Mouvement",
    Tempo(returns="same", factor=1.5): "q = q.",
    Tempo(usual_bpm=132): "Allegro|III. Allegro con brio|Lebhaft|allegro|Allegrio",
    Tempo(factor=1.16): "Più mosso|schneller|plus vite|moins lent|faster",
    Tempo(factor=0.86): "Meno mosso|più lento|langsamer|moins vite",
    Tempo(gradual=0.86**2): "rit.|rall.|cédez|immer langsamer|ritenuto sino al Tempo I",
    Tempo(): "senza rit.|nicht eilen|sans presser|attacca l'Allegro|A = 440|ôtez vite la sourdine"
    "|G string|Verse 2|arpégez lentement",
}


@pytest.mark.parametrize("wanted", DYNAMICS)
def test_dynamics(wanted):
    texts = DYNAMICS[wanted].split("|")
    assert {text: read_words(text).dynamic for text in texts} == dict.fromkeys(texts, wanted)


@pytest.mark.parametrize("wanted", TEMPOS)
def test_tempos(wanted):
    texts = TEMPOS[wanted].split("|")
    assert {text: read_words(text).tempo for text in texts} == dict.fromkeys(texts, wanted)


def test_molto_and_poco_move_a_tempo_from_and_to_the_middle():
    texts = "Molto adagio|Adagio|Adagio ma non troppo|Allegro non troppo|Allegro|Allegro assai"
    bpms = [read_words(text).tempo.usual_bpm for text in texts.split("|")]
    assert bpms == sorted(set(bpms))


@pytest.mark.parametrize(
    ("is_plucked", "texts"),
    [
        (True, "pizz.|Pizzicato|div. pizz.|[pizz]|gezupft"),
        (False, "arco|ord.|nat.|col legno|Bogen|mit dem Bogen|gestrichen|senza pizz.|archet"),
        (None, "quasi pizz.|pos. ord.|con sord.|down bow"),
    ],
)
def test_techniques(is_plucked, texts):
    assert {read_words(text).is_plucked for text in texts.split("|")} == {is_plucked}


@pytest.mark.parametrize("text", ["f, 2nd time p", "1st time f, 2nd p", "f (p)", "f-p"])
def test_two_levels_are_for_two_times_through_a_repeat(text):
    assert (read_words(text).dynamic.level, read_words(text).other_level) == (F, (P, 2))


def test_letters_of_a_music_font():
    shown = map(from_music_font, ["F", "P", "π", "¹", "\uf0c4", "Í", "p", "q = 60", "Presto"])
    assert list(shown) == ["mf", "mp", "pp", "pp", "ff", "fp", "p", "q = 60", "Presto"]


def test_what_looks_like_an_instruction_and_is_not_read_is_known_as_such():
    named = "non dim.|rubato|F|Tempo II|long = 60|* Sing this verse piano and rall.|<>|ca. 72"
    assert [x for x in named.split("|") if not read_words(x).leaves_out] == []
    passed = "dolce|F Horn|Solo|senza rit.|con sord.|p|Allegro|a 2"
    assert [x for x in passed.split("|") if read_words(x).leaves_out] == []


def test_a_marker_needs_every_word_to_be_clear():
    refused = (
        "non dim.|Piano|forte|Soft|Swell|piano cresc.|f car chase|2nd time f|f p|><|A f|f?|f →"
    )
    assert [x for x in refused.split("|") if read_marking(x)] == []
    for text in ("[ff]", "ff:", "ff très marqué", "\ue52f", "ff a tempo"):
        assert read_marking(text) == read_marking("ff")


def test_each_term_of_the_table_has_one_meaning():
    table = tomllib.loads(Path(words.__file__).with_suffix(".toml").read_text("utf-8"))
    for name in ("signs", "music_font", "beats", "misspelt"):
        del table[name]
    terms = [x.strip() for group in table.values() for y in group.values() for x in y.split(",")]
    assert len(terms) == len(words._TERMS)


def test_any_run_of_words_can_be_read():
    dice = random.Random(0)
    terms = [
        *(x.strip("*") for x in words._TERMS),
        *["p", "ff", "sfp", "q", "=", "60", ".", "<", "0", "\ue520", "(", "≈"] * 30,
    ]
    for _ in range(2000):
        said = read_words(" ".join(dice.choices(terms, k=dice.randint(1, 5))))
        assert said.dynamic.level in (None, *ALL_LEVELS.values()) and said.tempo.factor > 0
