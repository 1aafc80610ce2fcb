"""The manual: its examples run as a reader would save and type them, and its links lead somewhere.

A block is a file if the line before it ends in `name`: or its first line is `# name`.
"""

import ast
import pkgutil
import re
import shlex
from pathlib import Path
from typing import NamedTuple

import pytest
import typer
from own_modules import forgetful_imports  # noqa: F401
from support import cli

import weightmax
from weightmax.cli import app
from weightmax.demos import delay

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(
    r"(?:`(\S+\.\w+)`:\n\n)?^```(\w*)\n(?:# (\S+\.\w+)\n)?(.*?)^```", re.MULTILINE | re.DOTALL
)
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


class Block(NamedTuple):
    language: str
    file: str
    text: str

    @property
    def commands(self):
        if self.language not in ("", "sh", "console"):
            return []
        lines = self.text.replace("\\\n", " ").splitlines()
        found = (re.match(r"(?:\$ )?(?:uv run )?weightmax (.*)", line) for line in lines)
        return [shlex.split(match[1], comments=True) for match in found if match]


def text_of(page):
    return (ROOT / "docs" / page).read_text("utf-8")


def blocks(page, language=None):
    found = (Block(kind, a or b, text) for a, kind, b, text in FENCED.findall(text_of(page)))
    return [block for block in found if language in (None, block.language)]


def save_files(page):
    for block in blocks(page):
        if block.file:
            with Path(block.file).open("a", encoding="utf-8") as file:
                file.write(block.text)


def follow(page, shorten=lambda command: command):
    """Carry out a page from top to bottom. Returns what was printed and what Python defined.

    `shorten` may change a command, or return None to pass over it.
    """
    save_files(page)
    printed, names = [], {}
    for block in blocks(page):
        for command in filter(None, map(shorten, block.commands)):
            outcome = cli(*command, *["--no-open"] * (command[0] == "view"))
            assert outcome.status == 0, f"{shlex.join(command)}\n{outcome.err}"
            printed.append(outcome.out)
        if block.language == "python" and not block.file:
            exec(block.text, names)
    return printed, names


def brief_sweeps(episodes):
    def shorten(command):
        if "--cluster" in command:
            return None
        brief = ["--set", f"episodes={episodes}", "--seeds", "1", "--tune-seeds", "1"]
        return [*command, *brief, "--workers", "1"] if command[0] == "sweep" else command

    return shorten


@pytest.fixture(autouse=True)
def one_core(monkeypatch):
    monkeypatch.setattr("weightmax.sweeps.running.cores", lambda: 1)


def test_the_tutorial_shows_what_it_says(capsys):
    printed, names = follow("tutorial.md", brief_sweeps(5000))
    everything = "".join(printed)
    first, on_trio, compiled, *_ = re.findall(r"fingerprint +(\w+)", everything)
    assert on_trio == compiled != first
    assert "from world for spike 299" in everything
    assert float(re.search(r"\(([\d.]+)%\) landed on another firing", everything)[1]) > 50
    jittered = weightmax.load_sweep("runs/jitter").where({"timing.reward.jitter": 64})
    receipt, aligned = (part.values("final_return")[0] for part in jittered.split())
    assert receipt > 0.5 > 0.2 > aligned
    whole, lesioned = (float(re.search(r"mean return +(\S+)", out)[1]) for out in printed[-2:])
    assert whole > 0.9 > lesioned
    assert names["norms"].keys() == set("abcd") and capsys.readouterr().out.count("\n") == 5


def test_the_readme_example_learns_on_rough_channels():
    (example, _), names = blocks(ROOT / "README.md", "python"), {}
    exec(example.text, names)
    assert names["result"].mean_return > 0.8 and names["result"].messages["lost"] > 0


@pytest.mark.slow
def test_the_readme_neuron_learns(capsys):
    exec(blocks(ROOT / "README.md", "python")[1].text, {})
    assert float(capsys.readouterr().out) > 0.6


def test_the_page_on_runs():
    def shorten(command):
        return [*command, "--set", "episodes=50"] if "--pace" in command else command

    _, names = follow("runs.md", shorten)
    assert names["action"] in (0, 1) and names["simulation"].finished
    Path("page.toml").write_text(blocks("runs.md", "toml")[0].text)
    simulation = weightmax.Simulation("page.toml")
    assert simulation.run().messages["expired"] == 0
    assert len(simulation.intervener.done) == 3


@pytest.mark.slow
def test_the_page_on_the_viewer():
    follow("viewer.md")
    assert "steps 300 to 309" in Path("early.html").read_text("utf-8")


def test_the_page_on_traces():
    printed, _ = follow("traces.md")
    shown = blocks("traces.md", "console")[0].text.splitlines()[3:]
    assert "WRONG FIRING" in shown[0] and printed[-1].splitlines()[3:] == shown
    _, names = follow("trace-format.md")
    assert len(names["ticks"]) == len(weightmax.load_trace("runs/mux6/trace.msgpack").events())


@pytest.mark.slow
def test_the_page_on_reports():
    follow("reports.md", brief_sweeps(20))
    assert Path("credit.svg").is_file() and Path("jitter/report/heat-map.pdf").is_file()


@pytest.mark.slow
def test_the_page_on_analysis():
    def shorten(command):
        return None if command[0] == "sweep" else command

    printed, names = follow("analysis.md", shorten)
    assert f"{names['analysis'].measures['income_correlation']:.2f} with income" in " ".join(
        printed[1].split()
    )
    assert Path("team/report/selectivity.svg").is_file()


def test_the_page_on_sweeps(capsys):
    follow("sweeps.md", brief_sweeps(20))
    assert re.search(r"-0\.\d+ \[-0\.\d+, -?0\.\d+\]", capsys.readouterr().out)
    assert Path("loss.svg").is_file() and Path("jitter/report/report.html").is_file()
    Path("points.toml").write_text(blocks("sweeps.md", "toml")[0].text)
    linked = weightmax.sweep("mux6", {"episodes": 20}, points="points.toml", seeds=1)
    assert linked.levels("network") == ["shallow", "deep"]


@pytest.mark.parametrize(
    "studies", [["delay"], pytest.param(["jitter", "loss", "sensing"], marks=pytest.mark.slow)]
)
def test_the_recipe_for_ones_own_delay_study(studies):
    def shorten(command):
        return (
            brief_sweeps(2)(command) if command[0] == "sweep" and command[-2] in studies else None
        )

    follow("asynchrony.md", shorten)
    for study in studies:
        sweep = weightmax.load_sweep(study)
        assert sweep.levels("method") == [method["label"] for method in delay.METHODS]
        assert sweep.tuned == ["learning.trace_decay"]
        assert sweep.shared["network.graph"].startswith("content with hash")
        assert Path(study, "report", "effect.png").is_file()


def test_the_page_on_extending(capsys):
    printed, _ = follow("extending.md", brief_sweeps(500))
    assert len(printed) == 7
    assert capsys.readouterr().out.count("h2.") == 2


@pytest.mark.slow
def test_worker_processes_give_the_same_runs_of_that_page():
    save_files("extending.md")
    weightmax.allow_import("my_kinds")
    here, there = (
        weightmax.sweep("mixed.toml", seeds=2, workers=workers, out=f"on-{workers}")
        for workers in (1, 2)
    )
    assert not there.failures
    assert [run.summary["fingerprint"] for run in there.runs] == [
        run.summary["fingerprint"] for run in here.runs
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    "group",
    [
        {"unit": "my_kinds:ternary"},
        {"unit": "my_kinds:adaptive"},
        {"nodes": "*", "payment": "my_kinds:capped"},
        {"nodes": "h2.*", "agent": "my_kinds:PlainNeuron"},
    ],
)
def test_each_example_on_that_page_learns(group):
    save_files("extending.md")
    weightmax.allow_import("my_kinds")
    changes = {"network.groups.mine": group, "network.hidden": [16, 4], "episodes": 20_000}
    assert weightmax.run("mux6", changes).final_return > 0.6


def all_commands(group=None, prefix=()):
    """Each command that takes no further one, by its words."""
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if hasattr(command, "commands"):
            yield from all_commands(command, (*prefix, name))
        else:
            yield (*prefix, name), command


@every_page
def test_commands_and_their_options_exist(page):
    known = dict(all_commands())
    for words in (words for block in blocks(page) for words in block.commands):
        if words[0].startswith("-"):
            continue
        command = known[tuple(words[: 1 + (words[0] == "trace")])]
        options = {name for one in command.params for name in (*one.opts, *one.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= options | {"--help"}


@every_page
def test_experiment_files_hold_valid_settings(page):
    for block in blocks(page, "toml"):
        if not block.text.startswith("[["):  # which begins a file of points
            Path("page.toml").write_text(block.text, "utf-8")
            weightmax.load_settings("page.toml")


@every_page
def test_python_examples_parse_and_the_names_they_use_exist(page):
    for block in blocks(page, "python"):
        compile(block.text, page.name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    for name in set(re.findall(r"(?<![\w/.])weightmax((?:\.[A-Za-z]\w*)+)", text_of(page))):
        pkgutil.resolve_name(f"weightmax{name}")


def test_the_reference_has_every_command_beside_a_python_name():
    table = text_of("commands.md").partition("\n## ")[0]
    rows = re.findall(r"^\| `([a-z ]+?)(?: [A-Z[].*?)?` \| `(\w+)", table, re.MULTILINE)
    assert [tuple(command.split()) for command, _ in rows] == list(dict(all_commands()))
    assert {name for _, name in rows} - set(weightmax.__all__) == {"demos"}


def prose(page):
    return FENCED.sub("", text_of(page))


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    return re.findall(r'(?:\]\(|src="|href=")(?!https?:)([^)"\s]+)', prose(page))


def test_every_page_and_image_is_linked_from_another():
    linked = {
        (page.parent / link.partition("#")[0]).resolve() for page in PAGES for link in links(page)
    }
    assert not {*PAGES[1:], *(ROOT / "docs" / "images").iterdir()} - linked


@every_page
def test_the_source_files_that_a_page_names_exist(page):
    folders = "jit|agents|envs|runtime|lab|demos|tests|benchmarks"
    named = re.findall(rf"(?<![\w/])(?:{folders})/[\w/]+\.py\b", text_of(page))
    # A table of tests may name them from within their folder.
    assert not [
        name for name in named if not any((top / name).exists() for top in (ROOT, ROOT / "tests"))
    ]


@every_page
def test_links_and_images_resolve(page):
    broken = []
    for link in links(page):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


@every_page
def test_installing_takes_a_path_since_no_index_has_the_name(page):
    assert not re.search(r"(install|add) ['\"`]?weightmax\b(?! @)|weightmax\[\w+\]`", text_of(page))


@pytest.mark.slow
def test_the_congested_example_drops_about_a_quarter_of_a_neurons_spikes():
    printed, _ = follow("channels.md")
    assert "cap of 60 ticks" in printed[0] and "dropped %" in printed[-1]
    spikes = weightmax.load_trace("runs/congested", steps="100:110").events(kinds="spike")
    hidden = spikes.filter(spikes["sender"].cast(str).str.starts_with("h"))
    assert (hidden["fate"] == "dropped").mean() == pytest.approx(0.25, abs=0.04)
    assert (hidden["arrives"] - hidden["tick"]).max() == 1 + 32
