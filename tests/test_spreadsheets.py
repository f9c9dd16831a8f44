"""Reading a CSV of results."""

from pathlib import Path

import pytest
from support import write

from harness import InputError
from harness.report import spreadsheet
from harness.report.spreadsheet import read_results
from harness.sweep.catalog import Catalog

CLEAN = """\
game,mode,method,augmentation,seed,split,score
heist,easybg,ppo,none,0,train,8.5
pong,default,drq,shift+intensity,1,train,-1234.25
"""


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234").encode(),
        CLEAN.replace(",", "\t").replace("-1", "−1").encode(),
        CLEAN.replace("8.5", '"8,5"').replace("-1234.25", '"-1234,25"').encode(),
        CLEAN.replace("-1234.25", '"-1,234.25"').replace(",0,", ",0.0,").encode(),
        ("Résultats,,,\n\n" + CLEAN.replace("\n", ",,\n,,,,,,,,\n")).encode("cp1252"),
        CLEAN.title().replace(",", ", ").replace("None", "").encode(),
        "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())).encode(),
        (CLEAN + CLEAN).encode(),
    ],
)
def test_a_spreadsheets_csv_reads_like_ours(saved):
    Path("saved.csv").write_bytes(saved)
    assert read_results(Path("saved.csv"), Catalog()) == read_results(
        Path(write(CLEAN, "clean.csv")), Catalog()
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("seed", "trial"), "no column named seed"),
        (CLEAN.replace("8.5", "8,5"), "bad.csv:2: more cells"),
        (CLEAN.replace("8.5", "8.Mai"), "bad.csv:2: .*not a number"),
        (CLEAN.replace("8.5", "8").replace("-1234.25", '"1,234"'), "bad.csv:3: .*decimal or a thousands"),
        (CLEAN.replace("heist", "hiest"), "did you mean 'heist'"),
        (CLEAN + "heist,easybg,ppo,none,0,train,2\n", "bad.csv:4: the same run and split as line 2"),
        (
            CLEAN.replace(",", ";").replace("8.5", "987").replace("-1234.25", "1.234"),
            "bad.csv:3: .*thousands point",
        ),
        ("", "no column"),
    ],
)
def test_an_unclear_csv_gets_a_message(text, message):
    with pytest.raises(InputError, match=message):
        read_results(Path(write(text, "bad.csv")), Catalog())


def settings_of(method, columns, cells):
    text = f"{CLEAN.split()[0]},{columns}\nmaze,easybg,{method},crop,0,train,1,{cells}"
    return read_results(Path(write(text, "own.csv")), Catalog())[0]["settings"]


@pytest.mark.parametrize(
    ("method", "columns", "cells", "expected"),
    [
        ("drac", "settings", "ppo.lr=1e-4", "ppo.lr=0.0001"),
        ("drac", "settings", "steps=8M PPO.LR=.0001", "ppo.lr=0.0001 steps=8000000"),
        ("drac", "settings", "ppo.lr=5e-4 steps=25M", ""),
        ("inda", "settings", "start.steps=20M mine.x=1e-2", "mine.x=0.01 start.steps=80%"),
        ("exda_inda", "settings", "ppo.num_envs=64", "ppo.num_envs=64"),  # its teacher's default is 32
        ("drac", "ppo.lr,da.lr", "1.00E-04,", "ppo.lr=0.0001"),
        ("drac", "steps", "25001984", ""),
        ("exda", "steps", "20004864", ""),
        ("drac", "steps", "100M", "steps=100000000"),
    ],
)
def test_settings_are_read_by_value(method, columns, cells, expected):
    assert settings_of(method, columns, cells) == expected


def test_a_later_export_fills_the_gaps_of_an_earlier_one():
    joined = write(CLEAN.replace("8.5", "") + CLEAN + CLEAN.replace("8.5", ""), "joined.csv")
    assert [row["score"] for row in read_results(Path(joined), Catalog())] == [8.5, -1234.25]


def test_a_file_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(spreadsheet, "MAX_ROWS", 1)
    with pytest.raises(InputError, match="more rows than the limit of 1"):
        read_results(Path(write(CLEAN, "long.csv")), Catalog())
