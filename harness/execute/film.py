"""A GIF of a trained agent."""

from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw

from harness.errors import InputError
from harness.execute import runner
from harness.learn.agent import load_agent_state
from harness.learn.registry import load_stage
from harness.learn.runtime import checkpoints
from harness.learn.runtime.backend import Backend
from harness.store import Store

SIDE, MARGIN, CAPTION = 256, 6, 22
COMMENT = b"Written by harness play"


def _film(store: Store, name: str, position: int, limit: int) -> list[Image.Image]:
    stage = load_stage(store, name)
    if stage is None or position not in store.stage(name).scores():
        raise InputError("that run has not finished; see `harness status`")
    with closing(runner.build(stage, store, Backend())) as evaluator:
        load_agent_state(evaluator.agent, checkpoints.load_agent_at(store.stage(stage.source.name), position))
        pictures = map(Image.fromarray, islice(evaluator.film(), limit))
        return [picture.resize((SIDE, SIDE), Image.Resampling.NEAREST) for picture in pictures]


def write_gif(record: dict[str, Any], store: Store, path: Path, limit: int) -> None:
    """One episode on each split. One that ends early holds its last frame."""
    if path.exists() and path.name != f"{record['name']}.gif" and COMMENT not in path.read_bytes():
        raise InputError(f"{path} exists, and the harness did not write it; choose another name with --out")
    films = {split: _film(store, name, positions[0], limit) for split, name, positions in record["finals"]}
    sheets = []
    for moment in range(max(map(len, films.values()))):
        sheet = Image.new("RGB", (len(films) * (SIDE + MARGIN) + MARGIN, SIDE + CAPTION + MARGIN), "white")
        for place, (split, film) in enumerate(films.items()):
            left = MARGIN + place * (SIDE + MARGIN)
            sheet.paste(film[min(moment, len(film) - 1)], (left, CAPTION))
            ImageDraw.Draw(sheet).text((left, 3), split, "black", font_size=14)
        sheets.append(sheet.quantize(method=Image.Quantize.FASTOCTREE))
    sheets[0].save(path, "GIF", save_all=True, append_images=sheets[1:], duration=70, loop=0, comment=COMMENT)
