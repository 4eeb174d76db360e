"""The wheel, installed outside the checkout, and the commands that the manual shows."""

import ast
import graphlib
import re
import shlex
import shutil
import site
import subprocess
import sys
import venv
import zipfile
from collections import defaultdict
from itertools import combinations

import pytest

from benchmarks import peers
from hairpin.bridge.launch import free_port
from hairpin.cli.main import COMMANDS, build_parser
from support.material import ROOT, melody, write_midi

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_wheel_holds_all_and_runs_outside_the_checkout(tmp_path):
    source, home = tmp_path / "source", tmp_path / "venv"
    shutil.copytree(
        ROOT, source, ignore=shutil.ignore_patterns(".*", "*.egg-info", "build", "tests")
    )
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, source]
    subprocess.run(build, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    packed = set(zipfile.ZipFile(wheel).namelist())
    for folder in ("bridge", "cli", "gui", "model", "training"):
        files = (p for p in (ROOT / folder).rglob("*") if p.is_file() and p.suffix != ".pyc")
        assert {f"hairpin/{path.relative_to(ROOT).as_posix()}" for path in files} <= packed

    venv.create(home)
    pip = [sys.executable, "-m", "pip", "--python", home / "bin/python"]
    subprocess.run(
        [*pip, "install", "--no-deps", "--no-index", wheel], check=True, capture_output=True
    )
    # The dependencies are borrowed as plain paths, which leaves our editable install behind.
    (next(home.glob("lib/*/site-packages")) / "borrowed.pth").write_text(
        "\n".join(site.getsitepackages())
    )
    shutil.rmtree(source)
    hairpin, song = home / "bin/hairpin", write_midi(tmp_path / "in.mid", melody(1))
    subprocess.run([hairpin, "render", song, "-o", "out.mid"], cwd=tmp_path, check=True)
    assert (tmp_path / "out.mid").stat().st_size > song.stat().st_size + 200
    serve = [hairpin, "serve", "--no-midi", "--osc-port", str(free_port())]
    with subprocess.Popen(serve, cwd=tmp_path, stdout=subprocess.PIPE) as bridge:
        line = bridge.stdout.readline()
        bridge.terminate()
    assert line.startswith(b"ready")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manuals_commands_parse_and_its_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text()
    for command in re.findall(r"^hairpin ([a-z].*?)(?: +#.*)?$", text, re.MULTILINE):
        assert build_parser(command.split()[0]).parse_args(shlex.split(command)).run
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists()


@pytest.mark.parametrize("command", sorted(set(COMMANDS) - {"reaper"}))
def test_the_manual_names_every_flag(command, capsys):
    with pytest.raises(SystemExit):
        build_parser(command).parse_args([command, "--help"])
    flags = set(re.findall(r"--[a-z-]*[a-z]\b(?!-)", capsys.readouterr().out)) - {
        "--help",
        "--output",
    }
    assert flags <= set(re.findall(r"--[a-z-]+", (ROOT / "docs/commands.md").read_text()))


@pytest.mark.parametrize(
    ("part", "words"),
    [
        ("orchestra", "| 0 lost"),
        ("lateness", "Lateness"),
        ("render", "ten times the tracks"),
    ],
)
def test_the_benchmark_runs(hairpin, part, words, monkeypatch):
    """Its figures are not judged here: a test machine may be busy."""
    monkeypatch.setattr("hairpin.cli.benchmarks.inference._TRACKS", 6)
    assert words in hairpin("benchmark", "--seconds", 1, "--only", part)


def test_the_developers_benchmarks_run():
    parts = [word for part in ("turns", "cache", "reaper", "memory") for word in ("--only", part)]
    command = [sys.executable, "-m", "benchmarks", "--seconds", "1", *parts]
    printed = subprocess.check_output(command, cwd=ROOT / "tests", text=True)
    assert all(words in printed for words in ("longest turn", "cached", "idle tick", " MB"))


def imports():
    """Yields each module of the source, and a name that it imports from it, as paths."""
    for top in ("bridge", "cli", "gui", "model", "training"):
        for path in (ROOT / top).rglob("*.py"):
            parts = path.relative_to(ROOT).with_suffix("").parts
            for node in ast.walk(ast.parse(path.read_text())):
                for name in node.names if isinstance(node, ast.ImportFrom) and node.level else ():
                    within = (node.module or "").split(".") * bool(node.module)
                    yield parts, (*parts[: -node.level], *within, name.name)


def test_imports_point_down_the_manuals_table_of_folders():
    page = (ROOT / "docs/architecture.md").read_text()
    table = page.split("## Folders")[1].split("| Rule |")[0]
    order = [tuple(x.split("/")) for x in re.findall(r"^\| `([a-z/]+)/` \|", table, re.MULTILINE)]
    assert len(order) > 12 and all(ROOT.joinpath(*folder).is_dir() for folder in order)
    for module, imported in imports():
        for upper, lower in combinations(order, 2):
            points_up = module[: len(lower)] == lower and imported[: len(upper)] == upper
            assert not points_up or upper[:-1] != lower[:-1], (module, imported)
        processes = {x[1] for x in (module, imported) if x[0] == "bridge"}
        assert processes != {"notes", "service"}, (module, imported)


def test_no_two_parts_of_a_folder_import_each_other():
    graph = defaultdict(set)
    for module, imported in imports():
        depth = next(n for n in range(1, 9) if module[:n] != imported[:n])
        graph[module[:depth]].add(imported[:depth])
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) > 200


def test_a_peer_that_lacks_a_dependency_is_not_measured(tmp_path, monkeypatch):
    (tmp_path / "notochord.py").write_text("import a_package_that_is_missing")
    monkeypatch.syspath_prepend(tmp_path)
    assert peers.notochord_ms() is None
