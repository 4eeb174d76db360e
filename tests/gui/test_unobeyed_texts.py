"""The score view names the texts of a file that were not obeyed."""

from support.scores import whole_note, words, xml


def test_the_banner_names_them_for_each_export(panel, until, tmp_path):
    def export(*texts):
        path.write_text(xml([words(text) + whole_note() for text in texts]))

    path = tmp_path / "horn.musicxml"
    export("p", "rubato", "F Horn", "non dim.")
    panel.scores.open_file(path)
    until(lambda: panel.scores.of_file and panel.scores.of_file.banner.isVisible())
    banner = panel.scores.of_file.banner
    assert banner.words.text() == "Not obeyed: “rubato” in bar 2; “non dim.” in bar 4."
    assert not banner.undo.isVisible()
    export("p", "f", "F Horn", "dim.")
    until(lambda: not banner.isVisible())
