"""What divides a score, what a table says of it, and that no score is lost on the way."""

import csv
import io
import json
import tracemalloc
from pathlib import Path

import pytest
from scores import dataset, notes, shipped, shown, tables
from support import cli, invent_scores, write

import harness
from harness.plan.runs import plan_runs
from harness.report import scorecard
from harness.report.cells import Cells
from harness.report.dataset import Dataset
from harness.report.declaration import Part, load_declaration
from harness.report.labels import readable
from harness.report.overview import overview
from harness.report.panels import panels_of
from harness.report.scales import Sample
from harness.report.tables import build_table
from harness.sweep.catalog import Catalog

SLOW = "ppo.lr=1e-5"
FOUR = (
    ("maze", "ppo", "", 8, 8),
    ("maze", "ppo", SLOW, 1, 1),
    ("maze", "drac", "", 9, 9),
    ("maze", "drac", SLOW, 2, 2),
)


def from_store(text, store, score=lambda run, split, position: 5.0):
    runs = plan_runs(harness.load_sweep(write(text)))
    invent_scores(runs, store, score)
    return Dataset.from_store(runs, store, Catalog())


def test_each_game_has_one_denominator_and_the_caption_names_it():
    made = tables(dataset(*FOUR))
    expected = {
        "PPO (lr = 5e-4)": "1.00",
        "PPO (lr = 1e-5)": "0.12",
        "DrAC (PPO lr = 5e-4)": "*1.12",
        "DrAC (PPO lr = 1e-5)": "0.25",
    }
    assert list(shown(made["summary"]).values()) == [expected]
    assert {head: text.split()[0] for head, text in shown(made["aggregates"])["IQM"].items()} == expected
    assert all(
        "divided by the mean of PPO (lr = 5e-4)" in notes(made[kind]) for kind in ("summary", "aggregates")
    )


def test_a_declaration_can_name_its_baseline():
    text = (
        "kind: summary\ngames: maze\naugmentation: crop\nmethods: [ppo, drac]\nbaseline: drac ppo.lr=0.00001"
    )
    table = build_table(Cells(load_declaration(Path(write(text, "own.yaml")), Catalog()), dataset(*FOUR)))
    assert list(shown(table).values()) == [
        {"PPO": "4.00", "DrAC": "*4.50"}
    ] and "DrAC (PPO lr = 1e-5)" in notes(table)


def test_the_only_ppo_divides_and_two_that_are_not_the_default_do_not():
    only = tables(dataset(FOUR[1], FOUR[2]))["summary"]
    assert list(shown(only).values()) == [
        {"PPO": "1.00", "DrAC": "*9.00"}
    ] and "ppo.lr = 1e-5 for PPO" in notes(only)
    made = tables(dataset(*FOUR[1:], ("maze", "ppo", "ppo.lr=1e-3", 4, 4)))
    assert "summary" not in made and shown(made["scores"])["Maze"]["PPO (lr = 1e-3)"] == "4.00 ± 0.00"
    assert "min-max" in notes(made["aggregates"])


@pytest.mark.parametrize("ppo", [(-0.99, 0.01, 1.01), (0.01,), (0.1, 2, 4)])
def test_a_baseline_that_is_noise_gives_no_ratio(ppo):
    lines = [
        (game, method, "", *[score] * len(ppo))
        for game in ("heist", "maze")
        for method, score in (("ppo", 8), ("drac", 4))
    ]
    made = tables(dataset(*lines, ("fruitbot", "ppo", "", *ppo), ("fruitbot", "drac", "", *[1] * len(ppo))))
    assert list(shown(made["summary"]).values()) == [{"PPO": "*1.00 (2/3 games)", "DrAC": "0.50 (2/3 games)"}]
    assert shown(made["aggregates"])["IQM"]["DrAC"].startswith("0.50") and "on Fruitbot (train)" in notes(
        made["summary"]
    )


def test_a_table_says_which_column_has_which_budget_and_levels():
    data = dataset(
        ("maze", "ppo", "", 4),
        ("maze", "drac", "steps=200M", 8),
        ("maze", "rad", "levels.count=10000", 6),
        steps="25M",
    )
    assert "levels.count = 10,000 for RAD" in (said := notes(build_table(Cells(shipped("table_12"), data))))
    assert "steps = 200M for DrAC" in said
    heads = ["PPO (200 levels, 25M steps)", "RAD (10,000 levels, 25M steps)", "DrAC (200 levels, 200M steps)"]
    assert tables(data)["summary"].heads == heads


@pytest.mark.parametrize(
    ("game", "methods", "scores", "normalise", "iqm", "said"),
    [
        ("maze", ("ppo", "drac"), (6, 9), "benchmark", "0.800", "min-max"),
        ("maze", ("ppo", "drac"), (6, 9), "none", "9.00", "raw"),
        ("walker_walk", ("sac", "drq"), (300, 900), None, "0.900", "divided by 1,000"),
        ("walker_walk", ("sac", "drq"), (300, 900), "ppo", "3.00", "the mean of SAC"),
        ("breakout", ("dqn", "drq"), (1.7, 16.1), None, "0.500", "human"),  # random 1.7, human 30.5
    ],
)
def test_aggregates_work_on_every_scale(game, methods, scores, normalise, iqm, said):
    data = dataset(
        *((game, method, "", score - 0.1, score + 0.1) for method, score in zip(methods, scores, strict=True))
    )
    table = tables(data, Part(normalise=normalise))["aggregates"]
    first, second = ([*row.values()][1] for row in shown(table).values())
    assert first.startswith(f"*{iqm} [") and second.startswith("1.00 [") and said in notes(table)
    assert ("PPO" in notes(table)) == (game == "maze")


def test_a_summary_off_procgen_says_that_it_is_raw_and_a_distance_is_best_when_lowest():
    declaration = load_declaration(
        Path(write("{kind: summary, games: walker_walk, methods: sac}", "own.yaml")), Catalog()
    )
    assert "Scores are raw" in notes(
        build_table(Cells(declaration, dataset(("walker_walk", "sac", "", 500))))
    )
    table = tables(dataset(("maze", "ppo", "", 0.3), ("maze", "drac", "", 0.1), splits=["distance"]))[
        "scores"
    ]
    assert shown(table) == {"Maze": {"PPO": "0.300", "DrAC": "*0.100"}}


@pytest.mark.parametrize(
    "text",
    [
        "grid: {game: [heist, maze], method: [ppo, drac]}\nexclude: {game: maze, method: drac}",
        "grid: {game: [heist, maze], method: [ppo, drac], eval.splits: [train, distance]}",
        "grid: {game: [heist, ninja], method: [ppo, drac], mode: easy}",
        "grid: {game: heist, method: [ppo, drac], mode: easy, eval.mode: [null, easybg]}",
        "grid: [{game: heist, method: [ppo, oracle, inda], da.lr: [1e-4, 1.0001e-4]}, "
        "{game: [pong, walker_walk]}]",
    ],
)
def test_every_score_of_a_finished_sweep_is_in_a_table_and_none_is_called_missing(text, store):
    scores = {}
    data = from_store(
        text + "\nset: {augmentation: crop}",
        store,
        lambda *place: scores.setdefault((place[0].name, place[1]), 5.0 + len(scores)),
    )
    made = [(one.kind, build_table(Cells(one, data))) for one in overview(data) if one.is_table]
    cells = {
        cell.value for kind, table in made if kind == "scores" for line in table.lines for cell in line.cells
    }
    stored = {
        score for config in data.configs for seed in config.seeds.values() for score in seed.scores.values()
    }
    assert stored <= cells and not any("ncomplete" in table.title + notes(table) for _, table in made)


def test_a_csv_keeps_what_is_missing_and_alone_gets_its_own_tables(store):
    sweep = write("grid: {game: maze, method: [ppo, drac], augmentation: crop, seed: 0..2, steps: 8M}")
    invent_scores(plan_runs(harness.load_sweep(sweep, ["seed=0..1"])), store, lambda *_: 5.0)
    Path("scores.csv").write_text(cli("results", sweep).partition("warning")[0])
    cli("report", sweep, "--out", "stored"), cli("report", "--results", "scores.csv", "--out", "read")
    assert sorted(path.name for path in Path("read").glob("*.md")) == [f"table_0{n}.md" for n in (1, 2, 3)]
    assert all(
        path.read_text() == Path("stored", path.name).read_text() for path in Path("read").glob("table*")
    )
    text = Path("read/table_01.md").read_text()
    assert "incomplete" in text and "Budget: 8M environment steps." in text and "miniature" not in text


ABLATION = """
grid: {game: [heist, maze], method: [ppo, inda], augmentation: crop, da.lr: [1e-5, 1e-4, 1e-3], seed: [0, 1]}
set: {eval.splits: train}
"""


def test_close_values_of_an_axis_keep_their_digits(store):
    sweep = "grid: {game: heist, method: ppo, ppo.gamma: [0.999, 0.9991], seed: [0, 1]}"
    data = from_store(sweep, store, lambda run, split, position: 5)
    assert list(shown(tables(data)["ablation"])) == ["0.999 (default)", "0.9991"]
    assert list(shown(tables(data)["scores"])["Heist"]) == ["PPO (gamma = 0.999)", "PPO (gamma = 0.9991)"]
    [panel, *_] = panels_of(Cells(overview(data)[-1], data))
    assert list(panel.ticks.values()) == ["0.999", "0.9991"]


def test_an_axis_gets_a_table_a_figure_and_a_column(store):
    def score(run, split, position):
        return {"": 2, "1e-05": 3, "0.0001": 5, "0.001": 4}[run.value_of("da.lr")] * (
            1 + (run.game == "maze")
        )

    data = from_store(ABLATION, store, score)
    table = tables(data)["ablation"]
    assert table.label_heads[-1] == "DA lr" and shown(table) == {
        "1e-5": {"InDA": "1.50", "PPO": ""},
        "1e-4 (default)": {"InDA": "*2.50", "PPO": ""},
        "1e-3": {"InDA": "2.00", "PPO": ""},
        "not varied": {"InDA": "", "PPO": "1.00"},
    }
    _, maze = panels_of(Cells(overview(data)[-1], data))
    assert (maze.curves[0].x.tolist(), maze.curves[0].y.tolist(), maze.defaults) == (
        [1e-5, 1e-4, 1e-3],
        [6, 10, 8],
        [1e-4],
    )
    assert {row["da.lr"] for row in csv.DictReader(io.StringIO(cli("results", "sweep.yaml")))} == {
        "",
        "1e-05",
        "0.0001",
        "0.001",
    }
    assert harness.results("sweep.yaml").groupby("da.lr").score.max().to_dict() == {
        1e-5: 6,
        1e-4: 10,
        1e-3: 8,
    }
    assert any(line.split()[1:3] == ["0.001", "done"] for line in cli("status", "sweep.yaml").splitlines())
    assert "5 tables and 2 figures" in cli("report", "sweep.yaml")


def test_an_ablation_never_borrows_a_value_from_another_row():
    table = tables(dataset(*FOUR, ("maze", "drac", "ppo.lr=1e-3", 3, 3)))["ablation"]
    assert shown(table)["1e-3"] == {"PPO": "–", "DrAC": "3.00 ± 0.00"}


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("8000000", "8M"),
        ("491520", "491,520"),
        ("0.000123456789", "1.23e-4"),
        ("1e-05", "1e-5"),
        ("0.9999", "0.9999"),
        ("0.123456", "0.123"),
        ("1234.5", "1234"),
        ("2.0", "2"),
        ("80%", "80%"),
    ],
)
def test_values_are_rounded_for_reading(value, text):
    assert readable(value) == text


def test_a_published_average_that_we_computed_is_marked():
    table = build_table(Cells(shipped("table_01"), None))
    cells = [cell for line in table.lines for cell in line.cells]
    assert [cell.remark for cell in cells if cell.text == "0.27" and "printed as 0.28" in cell.details] == [
        "*"
    ]


def claim(inda, settings="", steps="25M"):
    lines = [
        (game, *line)
        for game in shipped("table_13").parts[0].games
        for line in (("ppo", settings, 4, 5, 6), ("inda", settings, *inda))
    ]
    data = dataset(*lines, splits=("train", "test_lv"), steps=steps)
    return shown(scorecard.claims(data, Catalog()))["InDA with crop lifts test-lv above PPO"]["Verdict"], data


def test_a_claim_needs_evidence_and_the_papers_budget():
    assert (claim((8, 9, 10))[0], claim((1, 2, 3))[0]) == ("supported", "contradicted")
    cases = [
        ((1, 5, 10),),
        ((8, 9),),
        ((8, 9, 10), "ppo.lr=1"),
        *(((8, 9, 10), "", steps) for steps in ("", "100M", "100")),
    ]
    assert {claim(*case)[0] for case in cases} == {"not enough data"}


def test_the_scorecard_counts_each_score_once_and_no_misprint():
    assert scorecard.standard_errors(Sample(9, 3, 1), Sample(4, 8, 4)) == 1  # 5 / sqrt(9 + 16)
    card = scorecard.compare([shipped(f"table_{n:02d}") for n in range(1, 28)], claim((8, 9, 10))[1])
    [line] = [line for line in card.lines if line.labels[1:] == ["train", "Heist", "PPO"]]
    _, theirs, difference, _ = line.cells
    assert theirs.value == 9 and difference.value == pytest.approx(-4 / (1 / 3 + theirs.std**2 / 5) ** 0.5)
    assert "about 90%" in notes(card)
    assert not scorecard.compare(
        [shipped("table_18")], dataset(("jumper", "ppo", "", 9, 9), steps="25M")
    ).lines
    assert " 0 of those have the paper's" in notes(
        scorecard.compare([shipped("table_12")], claim((8, 9), steps="")[1])
    )


@pytest.mark.parametrize(
    "text",
    [
        "[]",
        '"done"',
        '{"MARK": 5}',
        '{"x": {}}',
        '{"MARK": {"score": "5", "episodes": 1}}',
        '{"MARK": {"score": NaN, "episodes": 1}}',
        '{"MARK": {"score": 5}}',
    ],
)
def test_scores_of_the_wrong_shape_count_as_missing(text, store):
    [run] = runs = plan_runs(harness.load_sweep(write("grid: {game: maze, eval.splits: train}")))
    invent_scores(runs, store, lambda *_: 5.0)
    (store.stage(run.finals[0].stage.name).path / "scores.json").write_text(
        text.replace("MARK", str(run.segments[0].end))
    )
    assert (
        json.loads(cli("status", "sweep.yaml", "--json"))["missing"] == 1
        and harness.results("sweep.yaml").empty
    )


def test_memory_follows_the_number_of_seeds():
    data = dataset(
        *(("maze", method, "", *(5 + n % 7 / 7 for n in range(2000))) for method in ("ppo", "drac"))
    )
    tracemalloc.start()
    assert shown(tables(data)["aggregates"])["P(beats PPO)"]["DrAC"].startswith("0.50 [0.4")
    assert tracemalloc.get_traced_memory()[1] < 200e6
    tracemalloc.stop()
