import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from support import ROOT, TINY, cli, merged, write


@pytest.mark.slow
def test_the_tutorial_in_miniature():
    page = (ROOT / "docs" / "tutorial.md").read_text()
    for name, text in re.findall(r"```\w+\n[#%] (\S+)\n(.*?)```", page, re.DOTALL):
        write(text, name)
    small = merged(*TINY[:5], "steps=32", "game=chaser", "seed=0", "eval.episodes=1", "eval.splits=train")
    for command in map(shlex.split, re.findall(r"^harness (.*)", page, re.MULTILINE)):
        cli(*command, *(small + ["trials=2"] * (command[0] == "tune")))
    assert "Ablation of steady weight" in Path("paper/ablation/table_04.tex").read_text()
    assert "ppo.lr" in Path("tuned/best.yaml").read_text()
    settings = Path("paper/main/hyperparameters_procgen.csv").read_text()
    assert all(name in settings for name in ("Steady weight", "DrAC weight", "0.999"))
    if shutil.which("pdflatex"):
        subprocess.run(["pdflatex", "-halt-on-error", "mine"], cwd="paper", check=True, capture_output=True)
