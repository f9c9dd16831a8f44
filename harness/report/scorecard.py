"""Sets measurements beside the paper: cell by cell, and claim by claim. Also finds the paper's own slips."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from harness import shipped
from harness.report import published
from harness.report.caveats import Caveats
from harness.report.cells import Cells
from harness.report.dataset import Dataset
from harness.report.declaration import Column, Declaration, Part, complete, read_part
from harness.report.labels import SPLIT_NAMES, game_name
from harness.report.rows import training_records
from harness.report.scales import Sample, can_divide, mean_over_games, ratio
from harness.report.statistics import ratio_interval
from harness.report.table import Cell, Line, Table, number
from harness.sweep import document
from harness.sweep.catalog import Catalog

TOLERANCE = 0.0105  # allows for a printed average that was rounded or cut to two decimals
MIN_SEEDS = 3
UNDECIDED = "not enough data"


def _entries(
    declarations: list[Declaration], kinds: tuple[str, ...]
) -> Iterator[tuple[Declaration, Part, str, Column]]:
    for declaration in declarations:
        if declaration.published and declaration.kind in kinds:
            yield from (
                (declaration, part, split, column)
                for part, split in declaration.blocks()
                for column in part.columns
            )


def standard_errors(ours: Sample, theirs: Sample) -> float | None:
    """Where one side has no standard deviation, the other's stands in."""
    stds = [own.std if own.std is not None else other.std for own, other in ((ours, theirs), (theirs, ours))]
    error = math.sqrt(
        sum((std or 0) ** 2 / side.seeds for std, side in zip(stds, (ours, theirs), strict=True))
    )
    return (ours.mean - theirs.mean) / error if error else None


def shown(sample: Sample) -> Cell:
    spread = "" if sample.std is None else f"± {number(sample.std)}"
    return Cell(
        number(sample.mean),
        spread,
        f"n={sample.seeds}",
        sample.mean,
        sample.std,
        sample.seeds,
        sample.details,
    )


def departure_of(caveats: Caveats) -> str | None:
    """How the runs behind some cells differ from the paper's, if they do."""
    causes = (
        ("shortened", caveats.shortened),
        ("other settings", caveats.settings),
        ("budget not stated", caveats.is_budget_unknown),
    )
    return next((name for name, applies in causes if applies), None)


def _targets(
    declarations: list[Declaration], catalog: Catalog
) -> Iterator[tuple[Declaration, Part, str, str, Column, Sample]]:
    """Each published configuration and split once, from the first per-game table that prints it rightly."""
    seen = set()
    ordered = sorted(
        declarations,
        key=lambda one: ((one.published or 0) < published.FIRST_PER_GAME_TABLE, one.published or 0),
    )
    for declaration, part, split, column in _entries(ordered, ("scores",)):
        augmentation = part.augmentation if catalog.entry(part.benchmark, column.method).augments else None
        scored_on = "train" if (column.method, split) == ("oracle", "test_bg") else split  # the same episodes
        for game in part.games:
            key = part.mode, game, column.method, augmentation, str(column.where), scored_on
            misprint = published.misprint(declaration.published or 0, game, column.method)
            if (
                key not in seen
                and misprint != "mean"
                and (sample := Cells(declaration, None).sample(part, game, column, split))
            ):
                seen.add(key)
                yield (
                    declaration,
                    part,
                    split,
                    game,
                    column,
                    replace(sample, std=None) if misprint else sample,
                )


def compare(declarations: list[Declaration], data: Dataset) -> Table:
    heads = ["Measured", "Published", "Difference (s.e.)", "Runs"]
    table = Table("scorecard", "Measured and published scores", ["Table", "Split", "Game", "Method"], heads)
    targets, gaps = list(_targets(declarations, data.catalog)), []
    for declaration, part, split, game, column, theirs in targets:
        cells = Cells(declaration, data)
        if ours := cells.sample(part, game, column, split):
            gap, departure = standard_errors(ours, theirs), departure_of(cells.caveats)
            gaps += [gap] if gap is not None and not departure else []
            labels = [str(declaration.published), SPLIT_NAMES[split], game_name(game), column.label]
            difference = Cell() if gap is None else Cell(number(gap, 1), value=gap)
            table.lines.append(
                Line(labels, [shown(ours), shown(theirs), difference, Cell(departure or "as published")])
            )
    table.lines.sort(key=lambda line: (int(line.labels[0]), *line.labels[1:3]))
    table.notes = [
        f"{len(table.lines)} of {len(targets)} published scores have a measurement. {len(gaps)} of those "
        "have the "
        f"paper's budget and settings, and {sum(abs(gap) <= 2 for gap in gaps)} of these lie within two "
        "standard errors.",
        "With five seeds on each side, a perfect reproduction would have about 90% within two.",
        "A score that several tables print counts once, and known misprints are left out.",
    ]
    return table


def _ratio_verdict(cells: Cells, part: Part, threshold: float) -> tuple[str, Cell]:
    scaled = []
    for game in part.games:
        ours, theirs = (cells.sample(part, game, column, part.splits[0]) for column in part.columns)
        if ours and theirs and can_divide(theirs, game):
            scaled.append(ratio(ours, theirs))
    if len(scaled) < len(part.games):
        return UNDECIDED, Cell(f"{len(scaled)}/{len(part.games)} games")
    if min(side.seeds for game in scaled for side in (game.sample, game.divisor) if side) < MIN_SEEDS:
        return UNDECIDED, Cell(f"under {MIN_SEEDS} seeds")
    (low, high), mean = ratio_interval(scaled), mean_over_games(scaled)
    evidence = Cell(number(mean), f"[{number(low)}, {number(high)}]", value=mean)
    return "supported" if low > threshold else "contradicted" if high < threshold else UNDECIDED, evidence


def _arm_verdict(cells: Cells, part: Part, arm: str) -> tuple[str, Cell]:
    store = cells.data and cells.data.store
    config = cells.config(part, part.games[0], part.columns[0]) if store else None
    favourites = []
    for seed in config.seeds.values() if config else ():
        if seed.run and None not in seed.scores.values() and store:
            counts = Counter(record["arm"] for record in training_records(seed.run, store) if "arm" in record)
            favourites += [name for name, _ in counts.most_common(1)]
    if len(favourites) < MIN_SEEDS:
        return UNDECIDED, Cell(f"under {MIN_SEEDS} seeds" if store else "no arm counts")
    share = favourites.count(arm) / len(favourites)
    verdict = "supported" if share >= 0.8 else "contradicted" if share <= 0.2 else UNDECIDED
    return verdict, Cell(f"{favourites.count(arm)} of {len(favourites)} seeds")


def claims(data: Dataset | None, catalog: Catalog) -> Table:
    title = "The paper's main claims" + ("" if data else " [on its own published scores]")
    table = Table("claims", title, ["Claim"], ["Test", "Evidence", "Verdict"], prose=True)
    for node in document.read(shipped.ROOT / "paper_tables" / "published" / "claims.yml").items():
        fields = node.entries()
        part = complete(read_part(fields, Part(), catalog), node, catalog)
        cells = Cells(
            Declaration("claim", "scores", "", (part,), published=int(fields["published"].text())), data
        )
        if "arm" in fields:
            test, (verdict, evidence) = "most chosen", _arm_verdict(cells, part, fields["arm"].text())
        else:
            threshold = float(fields["ratio_above"].text())
            test, (verdict, evidence) = f"ratio > {threshold:g}", _ratio_verdict(cells, part, threshold)
        if departure := departure_of(cells.caveats):
            verdict, evidence.remark = UNDECIDED, departure
        table.lines.append(Line([fields["claim"].text()], [Cell(test), evidence, Cell(verdict)]))
    table.notes = [
        "A ratio is the mean over games of the first method's mean score divided by the second's. A claim is "
        "supported or contradicted when the whole 95% interval lies on one side, or when 80% of the seeds "
        f"agree on an arm. It needs all its games, {MIN_SEEDS} seeds, and the paper's budget and settings."
    ]
    return table


def errata(declarations: list[Declaration]) -> Table:
    table = Table(
        "errata",
        "Errata found by recomputing the published tables",
        ["What"],
        ["Printed", "Recomputed"],
        prose=True,
    )
    for declaration, part, split, column in _entries(declarations, ("scores", "summary")):
        cells = Cells(declaration, None)
        printed, scaled = cells.printed_average(part, column, split), cells.scaled(part, column, split)
        if (
            printed is not None
            and scaled
            and abs((mean := mean_over_games(scaled.values())) - printed) > TOLERANCE
        ):
            what = f"Table {declaration.published}: {column.label}, {part.augmentation}, {SPLIT_NAMES[split]}"
            table.lines.append(
                Line([what], [Cell(f"{printed:g}", value=printed), Cell(number(mean, 3), value=mean)])
            )
    means: dict[tuple[str, ...], set[float]] = defaultdict(set)
    for (mode, _, split, game, method), by_table in published.cells().items():
        if method == "ppo":
            means[mode, game, split] |= {printed.mean for printed in by_table.values()}
    varied = sum(max(values) - min(values) > TOLERANCE for values in means.values())
    table.notes = [
        "Averages that differ by more than 0.01 from the mean over games of the printed ratios.",
        f"Besides, PPO uses no augmentation, yet {varied} of its {len(means)} combinations of game, "
        "mode and split have different means in different tables. One set of PPO runs cannot match them all.",
    ]
    return table
