from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import ROOT, cli, write

from harness import InputError, load_sweep
from harness.execute.status import survey_status
from harness.plan.runs import plan_runs
from harness.plan.summary import summarise
from harness.plan.variations import unused_settings
from harness.report.cells import Cells
from harness.report.dataset import Dataset
from harness.report.declaration import load_declaration
from harness.report.overview import overview
from harness.report.tables import build_table
from harness.settings.values import parse_count
from harness.store import Store
from harness.sweep.catalog import Catalog
from harness.tune.file import is_study, load_study


def runs_of(text, *overrides):
    return plan_runs(load_sweep(write(text), overrides))


def labels(runs):
    return sorted((run.game, run.method, run.augmentation, run.seed) for run in runs)


def test_a_grid_is_every_combination_and_ppo_ignores_the_augmentation():
    runs = runs_of("grid: {game: [heist, maze], method: [ppo, rad], augmentation: [crop, flip], seed: 0..2}")
    assert len(runs) == 2 * (1 + 2) * 3
    assert {run.augmentation for run in runs if run.method == "ppo"} == {"none"}


def test_unions_exclusions_and_per_game_settings():
    runs = runs_of("""
        grid:
          - {game: [heist, maze], method: [ppo, drac]}
          - {game: heist, method: [ppo, inda], ppo.lr: [5e-4, 1e-4]}
        set: {augmentation: crop, steps: 1M}
        per_game: {Maze: {steps: 2M}}
        exclude:
          - {game: maze, method: drac}
          - {method: inda, ppo.lr: 5e-4}
    """)
    assert [(run.game, run.method, run.settings) for run in runs] == [
        ("heist", "ppo", "steps=1000000"),
        ("heist", "drac", "steps=1000000"),
        ("maze", "ppo", "steps=2000000"),
        ("heist", "ppo", "ppo.lr=0.0001 steps=1000000"),
        ("heist", "inda", "ppo.lr=0.0001 steps=1000000"),
    ]


def test_includes_bring_runs_or_settings_and_the_including_file_wins():
    write("grid: {game: maze, seed: [0, 1]}\nset: {steps: 3M}", "parts/maze.yaml")
    write("set: {ppo.lr: 1e-4, steps: 9M}", "parts/best.yaml")
    runs = runs_of("include: [parts/maze, parts/best.yaml]\ngrid: {game: heist}\nset: {steps: 1M}")
    assert labels(runs) == [
        ("heist", "ppo", "none", 0),
        ("maze", "ppo", "none", 0),
        ("maze", "ppo", "none", 1),
    ]
    assert {run.settings for run in runs} == {"ppo.lr=0.0001 steps=1000000"}


def test_overriding_a_game_picks_the_parts_that_have_it():
    assert {(run.game, run.mode) for run in plan_runs(load_sweep("paper-main", ["game=maze"]))} == {
        ("maze", "easybg")
    }
    assert {run.game for run in plan_runs(load_sweep("demo", ["game=[chaser,miner]"]))} == {"chaser", "miner"}


CLEAN = """\
grid:
  game: [heist]
  method: [inda]
  augmentation: [random_conv]
set:
  steps: 25000000
  da: {lr: 0.0001}
"""


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("heist", "Heist")
        .replace("inda", "InDA")
        .replace("random_conv", "random-conv")
        .encode(),
        *(
            CLEAN.replace("25000000", steps).encode()
            for steps in ("25e6", "25M", "2.5E+7", "25_000_000", "25,000,000")
        ),
        CLEAN.replace("0.0001", "1e-4").encode(),
        CLEAN.replace("0.0001", "'1e-4'").replace("[heist]", "heist").encode(),
        CLEAN.replace("da: {lr: 0.0001}", "DA.LR: 1e-4  # tuned").encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        b"---\n" + CLEAN.replace("set:\n", "set:\n  <<: {seed: 0}\n").encode() + b"...\n",
    ],
)
def test_a_file_means_what_people_mean(saved):
    Path("typed.yaml").write_bytes(saved)
    assert [run.name for run in plan_runs(load_sweep("typed.yaml"))] == [run.name for run in runs_of(CLEAN)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("grid:\n  game:\n    - maze\n    - hiest", r"sweep.yaml:4: .*did you mean 'heist'"),
        (
            "grid: {game: maze}\nset:\n  ppo:\n    learning_rate: 1",
            r"sweep.yaml:4: unknown setting 'ppo.learning_rate'",
        ),
        ("grid: {game: maze}\nsets: {}", r"sweep.yaml:2: .*did you mean 'set'"),
        ("grid:\n  game: maze\n  game: heist", r"sweep.yaml:3: 'game' is given twice"),
        ("set:\n  ppo.lr: 1\n  ppo: {lr: 2}", r"sweep.yaml:3: 'ppo.lr' is given twice"),
        ("grid: {game: maze, method: [indaa]}", "did you mean 'inda'"),
        ("grid: {game: maze, method: inda}", "inda needs an augmentation"),
        ("grid: {game: maze, method: sac}", "sac does not run on procgen"),
        ("grid: {game: pong, augmentation: grayscale}", "Atari frames are grey"),
        ("grid: {game: maze, ppo.lr: .nan}", "ppo.lr"),
        ("grid: {game: maze, steps: 0}", "steps: input should be greater than 0"),
        ("grid: {game: maze, steps: 2.5}", "whole number"),
        ("grid: {game: maze, seed: []}", "seed has no values"),
        ("grid: {game: maze, method: inda, augmentation: crop, da.window: [0, 5]}", r"as in \[0, 5M\]"),
        ("grid: {game: maze, method: rad, augmentation: crop, start.steps: 30M}", "must come before"),
        ("grid: {game: maze, mode: easy, eval.splits: [test_bg]}", "no unseen backgrounds"),
        ("grid:\n\tgame: maze", "sweep.yaml:2: .*not tabs"),
        ("grid: {method: ppo}", "no game is named"),
        ("include: sweep.yaml", "include cycle: sweep.yaml -> sweep.yaml"),
        ("include: nowhere.yaml", "sweep.yaml:1: no such file"),
        ("grid: {game: maze}\nexclude: {game: maze}", "no runs are left"),
        ("grid: {game: maze, num_levels: 5}", "did you mean 'levels.count'"),
        ("grid: {game: maze, ppo.learning_rate: 5}", "did you mean 'ppo.lr'[?]"),
        ("grid: {game: maze, lr: 5}", "did you mean 'ppo.lr' or 'da.lr'"),
        ("grid: {game: maze, wandb_project: 5}", "unknown setting 'wandb_project'[.]$"),
        ("grid: {game: maze, seed: [1,000]}", "000 is a value of its own"),
        ("set:\n  game: maze\n  ppo.rollout: 128,256", "sweep.yaml:3: .*one number or a list"),
        ("grid: {game: maze, steps: 25.000}", "may group thousands"),
    ],
)
def test_an_error_names_its_place_and_cause(text, message):
    with pytest.raises(InputError, match=message):
        runs_of(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "grid: {game: [maze, heist], seed: 0..999, steps: " + str(list(range(1, 999))) + "}",
            "limit of 100,000",
        ),
        ("grid: " + "[" * 5000 + "]" * 5000, "nesting"),
        ("grid: &a [*a]", "nesting"),
        (
            "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)),
            "values",
        ),
        ("#" * 300_000, "256 kB"),
        ("grid: [&a {game: maze, seed: 0..99999}" + ", *a" * 400 + "]", "limit of 100,000"),
        (
            "grid: {game: maze, seed: 0..19999, eval.curves: train, eval.curve_every: 0.1%}",
            "more evaluations",
        ),
        ("grid: {game: maze}\nexclude: [&a {seed: 1..99999}" + ", *a" * 400 + "]", "more exclusions"),
    ],
    ids=["grid", "deep", "circular", "aliases", "large", "aliased grids", "curves", "exclusions"],
)
def test_files_past_a_limit_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        runs_of(text)


def test_bad_input_exits_with_2_before_any_work():
    assert "did you mean 'ppo.lr'" in cli("run", "demo", "ppo.lrr=1", expect=2)
    assert "did you mean 'demo'" in cli("plan", "dmeo", expect=2)
    assert not Path("runs").exists()


def test_a_list_may_hold_spaces_on_the_command_line():
    assert '"runs": 9' in cli("plan", "demo", "--json", "seed=[0,", "1,", "2]")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("seed=42,123,456", "seed=[42,123,456]"),
        ("seed=0,1", "seed=[0,1]"),
        ("game=maze,heist", "game=[maze,heist]"),
        ("ppo.lr=1e-4,0.001", "ppo.lr=[1e-4,1e-3]"),
        ("steps=1M,2M", "steps=[1M,2M]"),
        ("steps=25,000,000", "steps=25M"),
        ("eval.splits=train,test_lv", "eval.splits=train+test_lv"),
    ],
)
def test_on_the_command_line_a_comma_makes_a_list(typed, meant):
    first, second = ([run.name for run in runs_of("grid: {game: maze}", one)] for one in (typed, meant))
    assert first == second


@pytest.mark.parametrize("typed", ["ppo.rollout=128,256", "seed=1,000", "drac.weight=0,5", "ppo.lr=0,001"])
def test_a_number_that_could_be_read_two_ways_gets_a_message(typed):
    with pytest.raises(InputError, match="could be one number or"):
        runs_of("grid: {game: maze}", typed)


def test_an_axis_that_no_run_reads_is_refused_and_a_setting_is_reported():
    sweep = write("grid: {game: maze, method: [ppo, rad], augmentation: [crop, flip]}")
    assert "uses drq.k, so every value" in cli(
        "plan", sweep, "game=breakout", "method=drq", "drq.k=[1,2,4]", expect=2
    )
    assert "no run of this sweep uses da.lr\n" in cli("run", sweep, "da.lr=1", "--dry-run")
    assert "warning" not in cli("plan", sweep, "method=ppo")
    assert "sweep.yaml:2" in cli("run", write("set: {game: maze}\ngrid: {da.lr: [1, 2]}"), expect=2)


@given(st.integers(0, 10**6))
def test_counts_round_trip(number):
    assert (
        parse_count(f"{number}k")
        == parse_count(f"{number * 1000:,}")
        == parse_count(f"{number}e3")
        == number * 1000
    )


KEYS = st.sampled_from(list(Catalog().settings))
WORDS = """
    0 1 2 7 -1 64 1e-4 25M 1e99 0% 50% 100% 300% true null '' {} *x heist jumper pong walker_walk
    easy easybg-3 easy-test inda exda ucb_exda oracle rand_fm rad drq sac_state exdrac
    crop none crop+flip test_bg distance frozen
"""
SCALARS = st.sampled_from(WORDS.split())
VALUES = SCALARS | st.lists(SCALARS, max_size=3).map(lambda items: f"[{', '.join(items)}]")


def accepts(pair):
    try:
        load_sweep("demo", ["=".join(pair)])
    except InputError:
        return False
    return True


VALID = {}


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(st.data(), st.lists(KEYS, max_size=6), st.dictionaries(KEYS, VALUES, max_size=1))
def test_generated_sweeps_plan_or_get_a_message(data, keys, wild):
    """Mostly valid values, so that the planner is reached with odd combinations."""
    chosen = {}
    for key in ("game", "method", "augmentation", *keys):
        if key not in VALID:
            VALID[key] = [word for word in WORDS.split() if accepts((key, word))] or ["0"]
        chosen[key] = data.draw(st.sampled_from(VALID[key]))
    text = "grid:\n" + "".join(f"  {key}: {value}\n" for key, value in (chosen | wild).items())
    try:
        runs = runs_of(text)
    except InputError as error:
        assert "sweep.yaml" in str(error)
    else:
        assert all(segment.end > segment.begin for run in runs for segment in run.segments)
        assert summarise(runs, Store()).env_steps > 0 and survey_status(runs, Store()).counts["missing"]
        data = Dataset.from_store(runs, Store(), Catalog())
        assert all(build_table(Cells(one, data)).lines for one in overview(data) if one.is_table)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 400), st.integers(0, 8), st.text(":-[]{},&*!|>'\"%#\n\t \\é\0", max_size=4))
def test_damaged_files_plan_or_get_a_message(at, dropped, inserted):
    text = (ROOT / "sweeps" / "demo.yaml").read_text().partition("\n")[2]
    try:
        assert runs_of(text[:at] + inserted + text[at + dropped :])
    except InputError as error:
        assert "sweep.yaml" in str(error)


@pytest.mark.parametrize("path", sorted((ROOT / "sweeps").rglob("*.yaml")), ids=lambda path: path.stem)
def test_every_shipped_file_loads(path):
    if is_study(path.stem):
        assert load_study(path.stem).trials > 1
        return
    sweep = load_sweep(path.stem, ["seed=0"])
    assert not unused_settings(sweep, plan_runs(sweep))
    assert all(load_declaration(report, sweep.catalog).title for report in sweep.reports)
