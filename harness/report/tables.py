"""Builds the three kinds of table."""

import statistics
from collections.abc import Callable, Iterator

import numpy as np

from harness.report import published
from harness.report.cells import Cells, Sample, mean_ratio
from harness.report.declaration import Column, Declaration, Part
from harness.report.statistics import Estimate, interquartile_mean, normalised, probability_of_improvement
from harness.report.table import Cell, Line, Table, mark_best, number

TOLERANCE = 0.0105  # allows for a printed average that was rounded or cut to two decimals
SPLIT_NAMES = {"train": "train", "test_bg": "test-bg", "test_lv": "test-lv", "distance": "distance"}
_DIGITS = {"procgen": 2, "dmc": 0, "atari": 1}


def game_name(game: str) -> str:
    return game.replace("_", " ").capitalize()


def part_name(part: Part, declaration: Declaration) -> str:
    mode = f" ({part.mode})" if len({other.mode for other in declaration.parts}) > 1 else ""
    return part.label or (part.augmentation or "").replace("_", " ") + mode


def _coverage(found: int, part: Part) -> str:
    return f"{found}/{len(part.games)} games" if found < len(part.games) else ""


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
    key = cells.declaration.published or 0, part.augmentation or "", split, column.method
    printed = published.averages().get(key) if cells.data is None else None
    if not pairs:
        if printed is None:
            return Cell()
        cells.caveats.say("† As printed: the paper has no per-game scores from which to recompute it.")
        return Cell(number(printed), remark="†", value=printed)
    value, remark = mean_ratio(pairs), _coverage(len(pairs), part)
    details = [f"{game}: {own.mean:.4g} / {ppo.mean:.4g}" for game, (own, ppo) in pairs.items()]
    details += [line for own, _ in pairs.values() for line in own.details]
    if printed is not None and abs(value - printed) > TOLERANCE:
        cells.caveats.say(
            "* Recomputed from the per-game scores; the paper prints another value (see the errata)."
        )
        remark, details = "*", [f"printed as {printed:g}", *details]
    seeds = min(own.seeds for own, _ in pairs.values())
    return Cell(number(value), "", remark, value, None, seeds, list(dict.fromkeys(details)))


def _pooled(
    cells: Cells, part: Part, column: Column, split: str, pool: Callable[[list[float]], float], digits: int
) -> Cell:
    """Over the games of DeepMind Control, or of Atari after normalising to random and human play."""

    def scaled(game: str, sample: Sample) -> float:
        random, human = published.cited(game, "random"), published.cited(game, "human")
        return (sample.mean - random.mean) / (human.mean - random.mean) if random and human else sample.mean

    values = [
        scaled(game, sample) for game in part.games if (sample := cells.sample(part, game, column, split))
    ]
    return (
        Cell(number(pool(values), digits), "", _coverage(len(values), part), pool(values))
        if values
        else Cell()
    )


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


def _estimate_cell(estimate: Estimate, remark: str) -> Cell:
    spread = f"[{number(estimate.interval[0])}, {number(estimate.interval[1])}]" if estimate.interval else ""
    return Cell(number(estimate.value), spread, remark, estimate.value)


def _aggregates(cells: Cells, part: Part, split: str) -> Iterator[tuple[str, list[Cell]]]:
    means, chances = [], []
    for column in part.columns:
        pairs = cells.against_ppo(part, column, split)
        remark, is_ppo = (
            _coverage(len(pairs), part),
            all(own.config is ppo.config for own, ppo in pairs.values()),
        )
        ours, theirs = ([np.array(pair[side].scores) for pair in pairs.values()] for side in (0, 1))
        means.append(_estimate_cell(interquartile_mean(normalised(pairs)), remark) if pairs else Cell())
        chances.append(
            Cell("" if pairs else "–")
            if is_ppo
            else _estimate_cell(probability_of_improvement(ours, theirs), remark)
        )
    yield "IQM", means
    yield "P(beats PPO)", chances


def _block(cells: Cells, part: Part, split: str) -> Iterator[tuple[str, list[Cell]]]:
    kind = cells.declaration.kind
    if kind == "aggregates":
        yield from _aggregates(cells, part, split)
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


def build_table(cells: Cells) -> Table:
    declaration, caveats = cells.declaration, cells.caveats
    heads = list(dict.fromkeys(column.label for part in declaration.parts for column in part.columns))
    lines: list[Line] = []
    for part, split in declaration.blocks():
        for row, (label, found) in enumerate(_block(cells, part, split)):
            rivals = [
                cell for cell, column in zip(found, part.columns, strict=True) if column.method != "oracle"
            ]
            mark_best(
                [cell for cell in rivals if "games" not in cell.remark]
                if len({cell.remark for cell in rivals if cell.value is not None}) > 1
                else rivals
            )
            by_head = {column.label: cell for column, cell in zip(part.columns, found, strict=True)}
            starts = row == 0 and (
                split == part.splits[0] or (declaration.kind == "scores" and len(part.games) > 1)
            )
            rule = starts or (declaration.kind == "scores" and row == len(part.games))
            labels = [part_name(part, declaration), SPLIT_NAMES.get(split, split), label]
            lines.append(Line(labels, [by_head.get(head, Cell("")) for head in heads], rule and bool(lines)))

    usual = caveats.usual_seeds
    for cell in (cell for line in lines for cell in line.cells if cell.seeds not in (None, usual)):
        cell.remark = f"{cell.remark} n={cell.seeds}".strip()
    # A column of labels that never changes says nothing that the title does not.
    label_heads = ["Augmentation", "Split", "Game" if declaration.kind == "scores" else ""]
    kept = [
        place
        for place in range(3)
        if len({line.labels[place] for line in lines}) > 1
        or (
            lines[0].labels[place]
            and (place == 2 or declaration.kind != "scores" or (place == 1 and not declaration.published))
        )
    ]
    for line in lines:
        line.labels = [line.labels[place] for place in kept]

    notes = (
        [_EXPLANATIONS[declaration.kind].format(seeds=f"{usual} seed{'s' * (usual != 1)}")] if usual else []
    )
    notes.append("The best of each row is in bold" + (", the Oracle aside." if "Oracle" in heads else "."))
    notes += [declaration.note] * bool(declaration.note) + caveats.notes()
    warning = "published, not measured here" if cells.data is None else caveats.warning
    title = f"{declaration.title} [{warning}]" if warning else declaration.title
    return Table(
        declaration.name,
        title,
        [label_heads[place] for place in kept],
        heads,
        lines,
        notes,
        declaration.number,
    )
