"""Builds the three kinds of table."""

import statistics
from collections.abc import Callable, Iterator

import numpy as np

from harness.report import published
from harness.report.cells import Cells, Sample, mean_ratio
from harness.report.declaration import Column, Declaration, Part
from harness.report.statistics import Estimate, interquartile_mean, normalised, probability_of_improvement
from harness.report.table import Cell, Line, Table, mark_best, number, plural

TOLERANCE = 0.0105  # allows for a printed average that was rounded or cut to two decimals
SPLIT_NAMES = {"train": "train", "test_bg": "test-bg", "test_lv": "test-lv", "distance": "distance"}
_DIGITS = {"procgen": 2, "dmc": 0, "atari": 1}


def game_name(game: str) -> str:
    return game.replace("_", " ").capitalize()


def part_name(part: Part, declaration: Declaration) -> str:
    mode = f" ({part.mode})" if len({other.mode for other in declaration.parts}) > 1 else ""
    return part.label or (part.augmentation or "").replace("_", " ") + mode


def _over_games(cell: Cell, found: int, part: Part) -> Cell:
    """Note how many games stand behind an average."""
    cell.games = found
    if found < len(part.games):
        cell.remark = f"{found}/{len(part.games)} games"
    return cell


def _score(cells: Cells, part: Part, game: str, column: Column, split: str) -> Cell:
    if (sample := cells.sample(part, game, column, split)) is None:
        return Cell()
    digits = 3 if split == "distance" else _DIGITS[part.benchmark]
    spread = "" if sample.std is None else f"± {number(sample.std, digits)}"
    return Cell(
        number(sample.mean, digits), spread, "", sample.mean, sample.std, sample.seeds or None, sample.details
    )


def ratio_cell(cells: Cells, part: Part, column: Column, split: str) -> Cell:
    pairs = cells.against_ppo(part, column, split)
    printed = cells.printed_average(part, column, split) if cells.data is None else None
    if not pairs:
        if printed is None:
            return Cell()
        cells.caveats.say("† As printed: the paper has no per-game scores from which to recompute it.")
        return Cell(number(printed), remark="†", value=printed, games=len(part.games))
    value = mean_ratio(pairs)
    details = [f"{game}: {own.mean:.4g} / {ppo.mean:.4g}" for game, (own, ppo) in pairs.items()]
    details += dict.fromkeys(line for own, _ in pairs.values() for line in own.details)
    cell = Cell(
        number(value), value=value, seeds=min(own.seeds for own, _ in pairs.values()), details=details
    )
    if printed is not None and abs(value - printed) > TOLERANCE:
        cells.caveats.say(
            "* Recomputed from the per-game scores; the paper prints another value (see the errata)."
        )
        cell.remark, cell.details = "*", [f"printed as {printed:g}", *details]
    return _over_games(cell, len(pairs), part)


def _pooled(
    cells: Cells, part: Part, column: Column, split: str, pool: Callable[[list[float]], float], digits: int
) -> Cell:
    """Over the games of DeepMind Control, or of Atari after normalising to random and human play."""

    def scaled(game: str, sample: Sample) -> float:
        random, human = published.cited(game, "random"), published.cited(game, "human")
        return (sample.mean - random.mean) / (human.mean - random.mean) if random and human else sample.mean

    samples = {game: cells.sample(part, game, column, split) for game in part.games}
    if not (values := [scaled(game, sample) for game, sample in samples.items() if sample]):
        return Cell()
    return _over_games(Cell(number(pool(values), digits), value=pool(values)), len(values), part)


def averages(cells: Cells, part: Part, split: str) -> Iterator[tuple[str, list[Cell]]]:
    if part.benchmark == "dmc":
        yield "Mean", [_pooled(cells, part, column, split, statistics.fmean, 0) for column in part.columns]
    elif part.benchmark == "atari":
        for name, pool in (("Mean", statistics.fmean), ("Median", statistics.median)):
            yield (
                f"{name}, human-normalised",
                [_pooled(cells, part, column, split, pool, 3) for column in part.columns],
            )
    elif split != "distance" and any(column.method == "ppo" for column in part.columns):
        yield "Mean / PPO", [ratio_cell(cells, part, column, split) for column in part.columns]


def _estimate_cell(estimate: Estimate) -> Cell:
    spread = f"[{', '.join(map(number, estimate.interval))}]" if estimate.interval else ""
    return Cell(number(estimate.value), spread, value=estimate.value)


def _aggregates(cells: Cells, part: Part, column: Column, split: str) -> tuple[Cell, Cell]:
    if not (pairs := cells.against_ppo(part, column, split)):
        return Cell(), Cell()
    mean = _over_games(_estimate_cell(interquartile_mean(normalised(pairs))), len(pairs), part)
    if all(own.config is ppo.config for own, ppo in pairs.values()):
        return mean, Cell("")
    ours, theirs = ([np.array(pair[side].scores) for pair in pairs.values()] for side in (0, 1))
    return mean, _over_games(_estimate_cell(probability_of_improvement(ours, theirs)), len(pairs), part)


def _block(cells: Cells, part: Part, split: str) -> Iterator[tuple[str, list[Cell]]]:
    kind = cells.declaration.kind
    if kind == "aggregates":
        both = [_aggregates(cells, part, column, split) for column in part.columns]
        yield "IQM", [mean for mean, _ in both]
        yield "P(beats PPO)", [chance for _, chance in both]
    elif kind == "summary" and part.benchmark == "procgen":
        yield "", [ratio_cell(cells, part, column, split) for column in part.columns]
    else:
        for game in part.games if kind == "scores" else ():
            yield game_name(game), [_score(cells, part, game, column, split) for column in part.columns]
        if len(part.games) > 1 or kind == "summary":
            yield from averages(cells, part, split)


_EXPLANATIONS = {
    "scores": "Mean ± standard deviation over {seeds}.",
    "summary": "Mean over games of the method's mean score divided by PPO's, with {seeds}.",
    "aggregates": "Interquartile mean (IQM) of scores divided by PPO's mean, and probability of "
    "improvement over PPO, with 95% stratified bootstrap intervals over {seeds}.",
}


def _mark_best(part: Part, row: list[Cell]) -> None:
    """The Oracle is no rival, and averages are compared only with those over as many games."""
    rivals = [cell for cell, column in zip(row, part.columns, strict=True) if column.method != "oracle"]
    most = max((cell.games for cell in rivals), default=0)
    mark_best([cell for cell in rivals if cell.games == most])


def _lines(cells: Cells, heads: list[str]) -> Iterator[Line]:
    declaration = cells.declaration
    for block, (part, split) in enumerate(declaration.blocks()):
        lists_games = declaration.kind == "scores" and len(part.games) > 1
        for place, (label, row) in enumerate(_block(cells, part, split)):
            _mark_best(part, row)
            by_head = {column.label: cell for column, cell in zip(part.columns, row, strict=True)}
            begins_block = place == 0 and block > 0 and (lists_games or split == part.splits[0])
            begins_averages = lists_games and place == len(part.games)
            labels = [part_name(part, declaration), SPLIT_NAMES.get(split, split), label]
            yield Line(
                labels, [by_head.get(head, Cell("")) for head in heads], begins_block or begins_averages
            )


def _drop_idle_labels(table: Table, declaration: Declaration) -> None:
    """Leave out a column of labels that is empty, or that only repeats what the title says."""
    in_the_title = set()
    if declaration.kind == "scores":
        in_the_title.add("Augmentation")
    if declaration.parts[0].benchmark != "procgen" or (
        declaration.kind == "scores" and declaration.published
    ):
        in_the_title.add("Split")
    kept = []
    for place, head in enumerate(table.label_heads):
        values = {line.labels[place] for line in table.lines}
        if len(values) > 1 or (any(values) and head not in in_the_title):
            kept.append(place)
    table.label_heads = [table.label_heads[place] for place in kept]
    for line in table.lines:
        line.labels = [line.labels[place] for place in kept]


def build_table(cells: Cells) -> Table:
    declaration, caveats = cells.declaration, cells.caveats
    heads = list(dict.fromkeys(column.label for part in declaration.parts for column in part.columns))
    lines = list(_lines(cells, heads))
    seeds = caveats.usual_seeds
    for cell in (cell for line in lines for cell in line.cells if cell.seeds not in (None, seeds)):
        cell.remark = f"{cell.remark} n={cell.seeds}".strip()

    warning = "published, not measured here" if cells.data is None else caveats.warning
    title = f"{declaration.title} [{warning}]" if warning else declaration.title
    label_heads = ["Augmentation", "Split", "Game" if declaration.kind == "scores" else ""]
    table = Table(declaration.name, title, label_heads, heads, lines, number=declaration.number)
    _drop_idle_labels(table, declaration)
    if seeds:
        table.notes.append(_EXPLANATIONS[declaration.kind].format(seeds=plural(seeds, "seed")))
    table.notes.append(
        "The best of each row is in bold" + (", the Oracle aside." if "Oracle" in heads else ".")
    )
    table.notes += filter(None, [declaration.note, *caveats.notes()])
    return table
