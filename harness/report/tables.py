"""Builds each kind of table."""

import statistics
from collections.abc import Callable, Iterable, Iterator

from harness.report.cells import Cells
from harness.report.declaration import Column, Declaration, Part
from harness.report.labels import SPLIT_NAMES, exact, game_name, listed, plain, setting_name
from harness.report.statistics import Estimate, interquartile_mean, probability_of_improvement
from harness.report.table import Cell, Line, Table, mark_best, number, plural

Rows = Iterator[tuple[str, list[Cell]]]


def part_name(part: Part, declaration: Declaration) -> str:
    def world(of: Part) -> str:
        return of.mode + (f", evaluated in {of.where['eval.mode']}" if of.where.get("eval.mode") else "")

    mode = f" ({world(part)})" if len(set(map(world, declaration.parts))) > 1 else ""
    return part.label or (part.augmentation or "").replace("_", " ") + mode


def _digits(part: Part, split: str, scale: str = "none") -> int:
    return (
        3 if split == "distance" or scale == "benchmark" else 2 if scale == "ppo" else part.benchmark.digits
    )


def _over_games(cell: Cell, found: Iterable[str], wanted: list[str]) -> Cell:
    """Note how many games stand behind an average."""
    cell.games = frozenset(found)
    if len(cell.games) < len(wanted):
        cell.remark = f"{cell.remark} {len(cell.games)}/{len(wanted)} games".strip()
    return cell


def _score(cells: Cells, part: Part, game: str, column: Column, split: str) -> Cell:
    if (sample := cells.sample(part, game, column, split)) is None:
        return Cell()
    digits = _digits(part, split)
    spread = "" if sample.std is None else f"± {number(sample.std, digits)}"
    return Cell(
        number(sample.mean, digits), spread, "", sample.mean, sample.std, sample.seeds or None, sample.details
    )


def _average(
    cells: Cells,
    part: Part,
    column: Column,
    split: str,
    pool: Callable[[list[float]], float] = statistics.fmean,
) -> Cell:
    scaled, scale = cells.scaled(part, column, split), cells.scale(part, split)
    printed = cells.printed_average(part, column, split) if cells.data is None else None
    if not scaled:
        if printed is None:
            return Cell()
        cells.caveats.say("† As printed: the paper has no per-game scores from which to recompute it.")
        return Cell(number(printed), remark="†", value=printed, games=frozenset(part.games))
    value = pool([game.mean for game in scaled.values()])
    details = [
        f"{game}: {own.sample.mean:.4g}" + (f" / {own.span:.4g}" if own.divisor else "")
        for game, own in scaled.items()
    ]
    details += dict.fromkeys(line for own in scaled.values() for line in own.sample.details)
    seeds = min(own.sample.seeds for own in scaled.values()) or None
    cell = Cell(number(value, _digits(part, split, scale)), value=value, seeds=seeds, details=details)
    if column.is_cited:
        cells.caveats.say("The averages of published columns are computed here, from their per-game scores.")
    elif (
        cells.data is None
        and column.method != part.benchmark.baseline
        and (printed is None or number(printed) != cell.text)
    ):
        cells.caveats.say(
            "* Computed from the per-game scores. The paper prints another value, or none; the errata "
            "list the larger gaps."
        )
        cell.remark, cell.details = (
            "*",
            ["not printed" if printed is None else f"printed as {printed:g}", *details],
        )
    return _over_games(cell, scaled, cells.games(part, split))


def averages(cells: Cells, part: Part, split: str) -> Rows:
    scale = cells.scale(part, split)
    suffix = {
        "ppo": f" / {cells.baseline_name(part)}",
        "benchmark": f", {part.benchmark.scale_name}",
        "none": "",
    }
    pools = (("Mean", statistics.fmean), ("Median", statistics.median))
    for name, pool in pools[: 1 + part.benchmark.reports_median]:
        yield name + suffix[scale], [_average(cells, part, column, split, pool) for column in part.columns]


def _estimate_cell(estimate: Estimate, digits: int) -> Cell:
    spread = f"[{', '.join(number(edge, digits) for edge in estimate.interval)}]" if estimate.interval else ""
    return Cell(number(estimate.value, digits), spread, value=estimate.value)


def _iqm(cells: Cells, part: Part, column: Column, split: str) -> Cell:
    if column.is_cited or not (scaled := cells.scaled(part, column, split)):
        return Cell()
    cell = _estimate_cell(
        interquartile_mean(list(scaled.values())), _digits(part, split, cells.scale(part, split))
    )
    return _over_games(cell, scaled, cells.games(part, split))


def _chance(cells: Cells, part: Part, column: Column, split: str) -> Cell:
    """It needs no ratio, so a baseline near zero is no obstacle."""
    pairs = {
        game: (own, other)
        for game in cells.games(part, split)
        if (own := cells.sample(part, game, column, split))
        and own.scores
        and (other := cells.baseline(part, game, split))
        and other.scores
    }
    if all(own.config is other.config for own, other in pairs.values()):
        return Cell("") if pairs else Cell()
    estimate = probability_of_improvement([(own.scores, other.scores) for own, other in pairs.values()])
    return _over_games(_estimate_cell(estimate, 2), pairs, cells.games(part, split))


def _has_averages(cells: Cells, part: Part, split: str) -> bool:
    """Below a table of scores. Procgen's games differ too much for a raw mean, unless that is asked for."""
    if part.benchmark.usual_scale != "ppo" or part.normalise or part.baseline:
        return split != "distance"
    return cells.scale(part, split) == "ppo" and any(
        column.method == part.benchmark.baseline for column in part.columns
    )


def _ablation_row(cells: Cells, part: Part, split: str) -> Rows:
    _, value, defaults = part.axis
    label = (
        "not varied"
        if value is None
        else exact(value) + " (default)" * (defaults == (value,) != ("default",))
    )
    if len(played := cells.games(part, split)) == 1 and len(part.games) == 1:
        yield label, [_score(cells, part, played[0], column, split) for column in part.columns]
    else:
        yield label, [_average(cells, part, column, split) for column in part.columns]


def _block(cells: Cells, part: Part, split: str) -> Rows:
    kind, played = cells.declaration.kind, cells.games(part, split)
    if kind == "aggregates":
        yield "IQM", [_iqm(cells, part, column, split) for column in part.columns]
        if split != "distance" and cells.data and any(cells.find_baseline(part, game)[0] for game in played):
            yield (
                f"P(beats {cells.baseline_name(part)})",
                [_chance(cells, part, column, split) for column in part.columns],
            )
    elif kind == "ablation":
        yield from _ablation_row(cells, part, split)
    elif kind == "summary":
        yield from (
            ("" if part.benchmark.usual_scale == "ppo" else name, row)
            for name, row in averages(cells, part, split)
        )
    else:
        for game in played:
            yield game_name(game), [_score(cells, part, game, column, split) for column in part.columns]
        if len(played) > 1 and _has_averages(cells, part, split):
            yield from averages(cells, part, split)


def _mark_best(entries: list[tuple[Column, Cell]], split: str) -> None:
    """The Oracle is no rival, and averages are compared only with those over the same games."""
    rivals = [cell for column, cell in entries if column.is_rival]
    most = max((cell.games for cell in rivals), key=len, default=frozenset())
    mark_best([cell for cell in rivals if cell.games == most], lowest=split == "distance")


def _lines(cells: Cells, heads: list[str]) -> list[Line]:
    declaration, lines, contests = (
        cells.declaration,
        list[Line](),
        dict[tuple[str, int], list[tuple[Column, Cell]]](),
    )
    blocks, is_ablation = list(declaration.blocks()), declaration.kind == "ablation"
    if is_ablation:  # its parts are the rows of one block for each split
        blocks.sort(key=lambda block: declaration.parts[0].splits.index(block[1]))
    for part, split in blocks:
        lists_games = declaration.kind == "scores" and len(part.games) > 1
        for place, (label, row) in enumerate(_block(cells, part, split)):
            entries = list(zip(part.columns, row, strict=True))
            contests.setdefault((split, -1 if is_ablation else len(lines)), []).extend(entries)
            by_head = {column.label: cell for column, cell in entries}
            begins = part is declaration.parts[0] if is_ablation else lists_games or split == part.splits[0]
            begins_averages = lists_games and place == len(cells.games(part, split))
            labels = [part_name(part, declaration), SPLIT_NAMES.get(split, split), label]
            rule = bool(place == 0 and lines and begins) or begins_averages
            lines.append(Line(labels, [by_head.get(head, Cell("")) for head in heads], rule))
    for (split, _), entries in contests.items():
        _mark_best(entries, split)
    return lines


def _drop_idle_labels(table: Table, declaration: Declaration) -> None:
    """Leave out a column of labels that is empty, or that only repeats what the title says."""
    in_the_title = set()
    if declaration.kind in ("scores", "ablation"):
        in_the_title.add("Augmentation")
    if len(declaration.parts[0].benchmark.splits) == 1 or (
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


def scale_note(cells: Cells, subject: str = "Scores") -> str:
    """What the scores of different games were divided by. Call it after the cells are filled."""
    scales = {
        (cells.scale(part, split), part.benchmark)
        for part, split in cells.declaration.blocks()
        if split != "distance"
    }
    words = {
        "ppo": f"divided by the mean of {cells.baseline_note()} on the same game and split",
        "none": "raw",
    }
    found = sorted({words.get(scale) or benchmark.scale_name for scale, benchmark in scales})
    return f"{subject} are {', or '.join(found)}." if found else ""


def default_note(part: Part) -> str:
    key, _, defaults = part.axis
    shown = [exact(value) for value in defaults if value != "default"]
    return (
        f"The default of {key} is "
        f"{' or '.join(shown)}{', depending on the method or game' * (len(shown) > 1)}."
        if shown
        else ""
    )


def _explanation(cells: Cells, table: Table) -> Iterator[str]:
    declaration, seeds = cells.declaration, plural(cells.caveats.usual_seeds, "seed")
    kind, first = declaration.kind, declaration.parts[0]
    if kind == "aggregates":
        yield f"Interquartile mean (IQM) over games and {seeds}."
        yield scale_note(cells)
        if any(line.labels[-1].startswith("P(") for line in table.lines):
            yield f"P is the chance that a run beats one of {cells.baseline_note()}."
        if any(cell.spread for line in table.lines for cell in line.cells):
            is_ratio = cells.scale(first, "train") == "ppo"
            yield (
                "Brackets hold 95% bootstrap intervals"
                + ", which include the baseline's own noise" * is_ratio
                + "."
            )
    elif kind == "scores" or (kind == "ablation" and len(first.games) == 1):
        where = f" on {game_name(first.games[0])}" if kind == "ablation" else ""
        yield f"Mean ± standard deviation over {seeds}{where}."
        if any(line.labels[-1].startswith("Mean / ") for line in table.lines):
            yield scale_note(cells, "In the means over games, scores")
    else:
        played = listed(sorted({game_name(game) for part in declaration.parts for game in part.games}), 16)
        is_one_set = len({part.games for part in declaration.parts}) == 1
        yield f"Mean over {played if is_one_set else 'games'}, with {seeds}."
        yield scale_note(cells)


def build_table(cells: Cells) -> Table:
    declaration, caveats = cells.declaration, cells.caveats
    heads = list(dict.fromkeys(column.label for part in declaration.parts for column in part.columns))
    lines = _lines(cells, heads)
    seeds = caveats.usual_seeds
    for cell in (cell for line in lines for cell in line.cells if cell.seeds not in (None, seeds)):
        cell.remark = f"{cell.remark} n={cell.seeds}".strip()

    warning = "published, not measured here" if cells.data is None else caveats.warning
    title = f"{declaration.title} [{warning}]" if warning else declaration.title
    last_head = "Game" if declaration.kind == "scores" else setting_name(declaration.parts[0].axis[0])
    table = Table(
        declaration.name, title, ["Augmentation", "Split", last_head], heads, lines, number=declaration.number
    )
    notes = list(_explanation(cells, table)) if seeds else []
    _drop_idle_labels(table, declaration)
    among = (
        " of each row"
        if declaration.kind != "ablation"
        else " of each split" * ("Split" in table.label_heads)
    )
    bold = f"The best{among} is in bold"
    aside = sorted({plain(c.label) for part in declaration.parts for c in part.columns if not c.is_rival})
    bold += f", {listed(aside)} aside" if aside else ""
    bold += "; for the distance that is the lowest" * any(
        split == "distance" for _, split in declaration.blocks()
    )
    notes += [f"{bold}.", default_note(declaration.parts[0]), declaration.note, *caveats.notes()]
    table.notes = list(filter(None, notes))
    return table
