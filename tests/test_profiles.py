"""What a site's profile makes of the batch script. No Slurm command runs here."""

import pytest
from support import write

from harness import InputError
from harness.execute.slurm.profile import load_profile, parse_minutes


@pytest.mark.parametrize(
    ("text", "minutes"),
    [("90", 90), ("1.5h", 90), ("2d", 2880), ("12:00:00", 720), ("1-06", 1800), ("1-00:30:00", 1470)],
)
def test_time_limits(text, minutes):
    assert parse_minutes(text) == minutes


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time: 12:00", "minutes and seconds"),
        ("sbatch: {job-name: mine}", "needs job-name"),
        ("memory: 32", "with its unit"),
        ("gpus: 1\nparition: x", "site.yaml:2: .*'partition'"),
        ('qos: "a\\nb"', "qos"),
    ],
)
def test_a_faulty_profile_gets_a_message(text, message):
    with pytest.raises(InputError, match=message):
        load_profile(write(text, "site.yaml"))


def test_the_shipped_profiles(monkeypatch):
    assert load_profile("site").sbatch_options()["gres"] == "gpu:1"
    monkeypatch.setenv("SLURM_CONF", "absent.conf")  # only read here: no Slurm command runs
    with pytest.raises(InputError, match="needs SLURM_CONF"):
        load_profile("local")


@pytest.mark.parametrize(
    ("own", "gone", "added"),
    [
        ("{mem-per-cpu: 2G}", ["mem"], {"mem-per-cpu": "2G"}),
        ("{gpus_per_node: 2}", ["gres"], {"gpus-per-node": "2"}),
        (
            "{mem: false, cpus-per-task: False, exclusive: true}",
            ["mem", "cpus-per-task"],
            {"exclusive": True},
        ),
        ("{no-requeue: , exclusive: false}", ["requeue"], {"no-requeue": True}),
    ],
)
def test_a_sites_option_replaces_ours(own, gone, added):
    ours, found = (
        {name: value for name, value in load_profile(write(text, "a.yaml")).sbatch_options().items() if value}
        for text in ("gpus: 1", f"sbatch: {own}")
    )
    assert found == {name: value for name, value in ours.items() if name not in gone} | added


def test_exported_variables_only_fill_what_the_profile_leaves_open():
    names = ("PARTITION", "TIMELIMIT", "MEM_PER_CPU", "GPUS", "JOB_NAME", "ARRAY_INX", "ACCOUNT", "QOS")
    profile = load_profile("site")
    assert [name for name in names if not profile.overrules(f"SBATCH_{name}")] == ["ACCOUNT", "QOS"]
