"""Tables and figures from made-up and from published scores."""

import csv
import io
import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
from scores import dataset, shipped, shown
from support import ROOT, TINY, TINY_SAC, cli, invent_scores, merged, write

from harness import load_sweep
from harness.plan.runs import plan_runs
from harness.report import formats
from harness.report.cells import Cells
from harness.report.declaration import Column
from harness.report.overview import overview
from harness.report.scales import mean_over_games
from harness.report.tables import build_table


def needs(program):
    if not shutil.which(program):
        assert not os.environ.get("CI"), f"CI must have {program}"
        pytest.skip(f"{program} is not installed")


def compile_latex(folder, name="paper.tex"):
    needs("pdflatex")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", name]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stdout[-3000:]
    return result.stdout


def test_the_aggregator_reproduces_the_recomputed_averages():
    with (ROOT / "paper_tables" / "published" / "averages.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["recomputed"]]
    for row in rows:
        declaration = shipped(f"table_{int(row['table']):02d}")
        [part] = [part for part in declaration.parts if part.augmentation == row["augmentation"]]
        pairs = Cells(declaration, None).scaled(part, Column("", row["method"]), row["split"])
        assert len(pairs) == len(part.games) and mean_over_games(pairs.values()) == pytest.approx(
            float(row["recomputed"]), abs=5.1e-4
        )
    assert len(rows) == 169


@pytest.mark.slow
def test_the_published_report_has_every_cell_and_finds_the_errata():
    cli("report", "--published")
    cells = [
        row
        for number in range(1, 28)
        for row in csv.DictReader(io.StringIO(Path(f"report/table_{number:02d}.csv").read_text()))
    ]
    assert all("published" in row["title"] and row["value"] for row in cells)
    assert sum(row.get("game", "Mean / PPO") != "Mean / PPO" for row in cells) == 768
    assert Path("report/errata.md").read_text().count("| Table ") == 14
    Path("report/alone.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{table_03}\end{document}"
    )
    compile_latex("report", "alone.tex")


def test_a_table_by_hand():
    data = dataset(
        ("heist", "ppo", "", 1.5, 2.5), ("heist", "inda", "", 4, 6), ("heist", "exda", "", 5.001, 5.001),
        ("maze", "ppo", "", 4, 4), ("maze", "inda", "", 2, ""), ("maze", "exda", "", 8, 4),
        ("chaser", "ppo", "", -1, 1), ("chaser", "inda", "", 3, 3),
    )  # fmt: skip
    table = build_table(Cells(shipped("table_12"), data))
    rows = shown(table)
    assert [rows["Heist"][name] for name in ("PPO", "RAD", "InDA", "ExDA")] == [
        "2.00 ± 0.71",
        "–",
        "*5.00 ± 1.41",
        "*5.00 ± 0.00",
    ]
    assert rows["Maze"]["InDA"] == "2.00 (n=1)"
    # (5/2 + 2/4) / 2 and (5/2 + 6/4) / 2: the mean of the ratios, not the ratio of the means.
    assert [rows["Mean / PPO"][name] for name in ("InDA", "ExDA")] == [
        "1.50 (2/6 games n=1)",
        "*2.00 (2/6 games)",
    ]
    assert "incomplete" in table.title and "PPO scores 0.00 ± 1.41 on Chaser (train)" in " ".join(table.notes)


def test_runs_with_different_settings_are_never_pooled():
    data = dataset(
        ("heist", "ppo", "", 2), ("heist", "inda", "", 4), ("heist", "inda", "da.lr=0.1", 8),
        ("maze", "ppo", "", 2), ("maze", "inda", "start.steps=80%", 9), ("maze", "drac", "ppo.lr=0.1", 3),
        ("maze", "exda", "exda.lr=0.1", 5), ("maze", "exda", "exda.lr=0.2", 7),
    )  # fmt: skip
    table = build_table(Cells(shipped("table_12"), data))
    rows, notes = shown(table), " ".join(table.notes)
    assert (rows["Heist"]["InDA"], rows["Maze"]["InDA"], rows["Maze"]["ExDA"]) == ("*4.00", "–", "–")
    assert "several settings fit" in notes and "ppo.lr = 0.1 for DrAC" in notes
    rows = shown(build_table(Cells(overview(data)[1], data)))
    assert (rows["Heist"]["InDA (DA lr = 0.1)"], rows["Maze"]["ExDA (lr = 0.2)"]) == ("*8.00", "7.00")


@pytest.mark.slow
def test_a_store_and_its_csv_give_the_same_tables_every_time(store):
    rng = np.random.default_rng(0)
    arguments = ("paper-main", "seed=[0,1,2]", "game=[heist,maze]")
    invent_scores(plan_runs(load_sweep(arguments[0], arguments[1:])), store, lambda *_: rng.uniform(1, 9))
    Path("scores.csv").write_text(cli("results", *arguments))
    for out, source in (("first", ()), ("second", ()), ("from_csv", ("--results", "scores.csv"))):
        cli("report", *arguments, "--out", out, *source)
    assert all(
        path.read_bytes() == Path("second", path.name).read_bytes() for path in Path("first").iterdir()
    )
    assert all(
        path.read_bytes() == Path("from_csv", path.name).read_bytes()
        for path in Path("first").glob("table_*")
    )


@pytest.mark.slow
def test_the_drq_reports_label_what_they_cite(store):
    rng = np.random.default_rng(0)
    for name in ("drq", "atari-100k"):
        invent_scores(plan_runs(load_sweep(name, ["seed=[0,1]"])), store, lambda *_: rng.uniform(100, 900))
        cli("report", name, "seed=[0,1]", "--out", name)
        assert "ncomplete" not in Path(name, "index.html").read_text()
    atari, dmc = Path("atari-100k/atari_scores.md").read_text(), Path("drq/drq_scores_100k.md").read_text()
    assert "DrQ (published)" in atari and "0.357" in atari and "0.268" in atari  # its printed mean and median
    assert "759 ± 92" in dmc and "688" in dmc
    compile_latex("drq"), compile_latex("atari-100k")


@pytest.mark.slow
def test_users_text_stays_text(store):
    nasty = r"=a_b % c & d # $e$ {f} \g ~^ <script>document.title='hacked'</script> | é λ 中"
    declared = {
        "title": nasty,
        "note": nasty,
        "games": "maze",
        "methods": {nasty: "ppo", f"[{nasty}": "oracle"},
    }
    write(json.dumps(declared), "my table & co.yaml")
    write(json.dumps(declared | {"kind": "bars"}), "bars.yaml")
    sweep = {
        "name": nasty,
        "grid": {"game": "maze", "method": ["ppo", "oracle"]},
        "report": ["my table & co.yaml", "bars"],
    }
    invent_scores(plan_runs(load_sweep(write(json.dumps(sweep)))), store, lambda *_: 5.0)
    cli("report", "sweep.yaml")
    assert (
        next(csv.DictReader(io.StringIO(Path("report/my_table___co.csv").read_text())))["column"]
        == f"'{nasty}"
    )
    compile_latex("report")
    page = in_a_browser("report/index.html")
    assert page["title"] == nasty and nasty in page["text"]


def in_a_browser(path):
    """Open a page in Chromium, click its first score, and return what is then on show."""
    needs("chromium")
    probe = """<script>onload = () => {
        const cell = document.querySelector("td details"), before = document.body.innerText;
        cell.querySelector("summary").click();
        const broken = [...document.images].filter(image => !image.naturalWidth).length;
        const images = document.images.length;
        const seen = {title: document.title, text: before, clicked: cell.innerText, images, broken};
        seen.charts = [...document.querySelectorAll("#charts svg")].map(chart => chart.ariaLabel);
        document.body.textContent = "SEEN" + encodeURIComponent(JSON.stringify(seen)) + "SEEN";
    }</script>"""
    Path("elsewhere.html").write_text(Path(path).read_text() + probe)
    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
    ]
    command = [
        "chromium",
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        *quiet,
    ]
    command += ["--no-sandbox"] * (os.geteuid() == 0) + [f"--user-data-dir={Path('profile').absolute()}"]
    page = subprocess.run(
        [*command, "--dump-dom", Path("elsewhere.html").absolute().as_uri()], capture_output=True, text=True
    )
    return json.loads(unquote(re.search("SEEN(.*?)SEEN", page.stdout)[1]))


@pytest.mark.slow
@pytest.mark.usefixtures("short_episodes")
def test_a_shrunken_paper_goes_through_real_training_to_every_table_and_figure():
    sweep = write("""
        include: paper
        per_game:  # Heist's episodes are long, so it runs only where no other game will do
          heist: {eval.splits: train}
        exclude:
          - {game: jumper, mode: easybg}
          - {game: heist, augmentation: [color_jitter, grayscale, cutout_color, black, random_color+crop]}
          - {game: heist, da.window: [[0, 0], [0, 20%], [80%, 100%]]}
          - {game: heist, start.steps: 80%}
          - {game: heist, method: [drac_pagrad, exdrac, exda_reinit, exda_value, rand_fm, oracle]}
    """)
    small = merged(
        *TINY_SAC,
        *TINY,
        *("steps=20", "ppo.rollout=2", "ppo.minibatches=1", "exda.frames=8"),
        "seed=0",
        "eval.curve_every=100%",
        "exda.epochs=1",
        "sac.action_repeat=250",
    )
    arguments = (sweep, *merged(*small, "game=[chaser,fruitbot,jumper,heist,cartpole_swingup]"))
    cli("run", *arguments)
    cli("report", *arguments)
    for number in range(1, 28):
        table = Path(f"report/table_{number:02d}.csv").read_text()
        assert "shortened runs" in table, number
    assert all(
        Path(f"report/figure_{number:02d}.{kind}").exists()
        for number in range(1, 25)
        for kind in ("pdf", "png")
    )
    assert "Overfull" not in compile_latex("report")
    page = in_a_browser("report/index.html")
    assert (page["images"], page["broken"]) == (26, 0) and "-ppo-s0-" in page["clicked"]
    assert {"entropy", "approx_kl"} <= set(page["charts"])
    assert page["text"].count("Shortened runs") >= 27 + 18
    assert "-ppo-s0-" not in page["text"].partition("Training curves and diagnostics")[0]


@pytest.mark.slow
def test_a_wide_table_is_cut_into_blocks_that_fit_the_page():
    data = dataset(
        *((game, "drac", f"ppo.lr={n}e-5", 4, 5) for game in ("maze", "heist") for n in range(1, 41))
    )
    write(formats.latex(table := build_table(Cells(overview(data)[0], data))), "wide.tex")
    write(
        r"\documentclass{article}\usepackage[margin=0.75in]{geometry}\usepackage{booktabs}"
        r"\begin{document}\input{wide}\end{document}",
        "paper.tex",
    )
    assert "Overfull" not in compile_latex(".") and formats.latex(table).count("4.50") == 80


@pytest.mark.slow
def test_a_label_may_be_latex(store):
    label = r"latex:DrAC, $\alpha_r = 10^{-1}$"
    for kind in ("scores", "bars", "curves"):
        declared = {"kind": kind, "title": r"latex:\emph{Weights}", "games": "maze", "augmentation": "crop"}
        write(json.dumps(declared | {"methods": {label: "drac", "$x_1$": "ppo"}}), f"{kind}.yaml")
    sweep = write(
        "grid: {game: maze, method: [ppo, drac], augmentation: crop}\nreport: [scores, bars, curves]"
    )
    invent_scores(plan_runs(load_sweep(sweep)), store, lambda *_: 5.0)
    assert "latex:" not in cli("report", sweep)
    assert r"DrAC, $\alpha_r = 10^{-1}$ & \$x\_1\$" in Path("report/scores.tex").read_text()
    assert not any(b"latex:" in path.read_bytes() for path in Path("report").iterdir())
    compile_latex("report")
