"""The layout of an exported archive.

manifest.json     the format, the sweep's name, and how to name the sweep in a command
runs.jsonl        each run's name and stages
stages/NAME/...   as in a store
plugins/...       as in a store
sweep/...         the user's sweep file and all that it refers to
"""

import re

FORMAT = 1
COMMENT = b"Written by harness export"
MANIFEST, RUNS = "manifest.json", "runs.jsonl"
TEXT_LOGS = ("provenance.jsonl", "log.txt")
RECORDS = ("stage.json", "metrics.jsonl", *TEXT_LOGS, "scores.json")  # scores last, as they mark work done
WEIGHTS = re.compile(r"weights-\d{12}\.pt")
MAX_MEMBER_BYTES, MAX_MEMBERS = 2**30, 2_000_000
