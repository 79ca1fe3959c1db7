"""The cores and memory that a job is given, on made-up trees of control groups."""

import os

import psutil
import pytest

from microsvm.errors import DataError
from microsvm.runtime import cgroups
from microsvm.runtime.cores import SCHEDULER_VARIABLES, granted_cores
from microsvm.runtime.memory import free_memory, require_memory

CORES, GB = 64, 10**9
ANCESTORS = ["", "slurm", "slurm/job:7", "slurm/job:7/step"]
V1_UNLIMITED = 9223372036854771712


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    """One with many cores and much memory, no scheduler and no control groups."""
    for name in SCHEDULER_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    memory, use = psutil.virtual_memory()._replace(available=100 * GB), psutil.Process().memory_info()._replace(rss=GB)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(CORES), raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: use)
    monkeypatch.setattr(cgroups, "PROCESS", tmp_path)


@pytest.fixture
def mount(tmp_path):
    """Mounts v1 `controllers`, or v2 for none, with `files` as {"group/name": text}."""

    def mount(controllers, files, group="/slurm/job:7/step", top="/"):
        folder = tmp_path / "c groups" / (controllers or "unified")
        for name, text in files.items():
            file = folder / name.lstrip("/")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"{text}\n")
        kind = f"cgroup cgroup rw,{controllers}" if controllers else "cgroup2 cgroup2 rw,nsdelegate"
        escaped = str(folder).replace(" ", "\\040")
        with open(tmp_path / "mountinfo", "a") as mounts, open(tmp_path / "cgroup", "a") as groups:
            print("22 1 8:1 / / rw,relatime shared:1 - ext4 /dev/sda1 rw", file=mounts)
            print(f"36 27 0:32 {top} {escaped} rw,relatime shared:9 - {kind}", file=mounts)
            print(f"{3 if controllers else 0}:{controllers}:{group}", file=groups)

    return mount


def v1_quota(group, quota):
    return {f"{group}/cpu.cfs_quota_us": quota, f"{group}/cpu.cfs_period_us": 100_000}


def test_without_control_groups_the_machine_is_the_limit():
    assert (granted_cores(), free_memory()) == (CORES, 100 * GB)


@pytest.mark.parametrize("variable", SCHEDULER_VARIABLES)
def test_jobs_default_to_the_schedulers_count_within_the_machines(variable, monkeypatch):
    for text, cores in (("1", 1), ("9999", CORES), ("many", CORES)):
        monkeypatch.setenv(variable, text)
        assert granted_cores() == cores


@pytest.mark.parametrize("group", ANCESTORS)
def test_a_v2_quota_on_any_ancestor_is_seen(group, mount):
    mount("", {f"{other}/cpu.max": "max 100000" for other in ANCESTORS} | {f"{group}/cpu.max": "150000 50000"})
    assert granted_cores() == 3


@pytest.mark.parametrize("controllers", ["cpu", "cpu,cpuacct"])
@pytest.mark.parametrize("group", ANCESTORS)
def test_a_v1_quota_on_any_ancestor_is_seen(group, controllers, mount):
    mount("", {})
    mount("cpuset", v1_quota("", 100_000), group="/")
    mount(controllers, v1_quota(ANCESTORS[-1], -1) | v1_quota(group, 300_000))
    assert granted_cores() == 3


@pytest.mark.parametrize(("quota", "cores"), [("1000", 1), ("250000", 3), ("900000", 8), ("", 8), ("lots", 8)])
def test_the_least_quota_counts_and_is_rounded_up(quota, cores, mount):
    mount("", {"slurm/cpu.max": "800000 100000", "slurm/job:7/cpu.max": f"{quota} 100000"})
    assert granted_cores() == cores


def test_a_quota_caps_the_schedulers_count(mount, monkeypatch):
    mount("", {"slurm/cpu.max": "200000 100000"})
    monkeypatch.setenv("NSLOTS", "16")
    assert granted_cores() == 2


def test_another_jobs_limits_are_not_ours(mount):
    mount("", {"slurm/job:8/cpu.max": "100000 100000", "slurm/job:8/memory.max": GB})
    assert (granted_cores(), free_memory()) == (CORES, 100 * GB)


def test_a_container_sees_its_own_branch(mount):
    mount("cpu", v1_quota("", 400_000) | v1_quota("inner", 200_000), group="/docker/abc/inner", top="/docker/abc")
    assert granted_cores() == 2


@pytest.mark.parametrize(("group", "top"), [("/../other", "/"), ("/other", "/docker/abc")])
def test_a_branch_that_we_are_outside_does_not_count(group, top, mount):
    mount("", {"cpu.max": "100000 100000"}, group=group, top=top)
    assert granted_cores() == CORES


@pytest.mark.parametrize("name", ["memory.max", "memory.high"])
@pytest.mark.parametrize("group", ANCESTORS)
def test_a_v2_memory_limit_on_any_ancestor_is_seen(group, name, mount):
    mount("", {"slurm/memory.max": 8 * GB, "slurm/job:7/step/memory.high": "max", f"{group}/{name}": 3 * GB})
    assert free_memory() == 2 * GB


@pytest.mark.parametrize("group", ANCESTORS)
def test_a_v1_memory_limit_on_any_ancestor_is_seen(group, mount):
    mount("memory", {"slurm/job:7/step/memory.limit_in_bytes": V1_UNLIMITED, f"{group}/memory.limit_in_bytes": 3 * GB})
    assert free_memory() == 2 * GB


def test_a_v1_memory_limit_above_a_container_is_seen(mount):
    mount("memory", {"memory.stat": f"rss 5\nhierarchical_memory_limit {3 * GB}"}, group="/pod/abc", top="/pod/abc")
    assert free_memory() == 2 * GB


def test_a_job_that_would_be_throttled_is_refused(mount):
    mount("", {"slurm/memory.high": 3 * GB})
    with pytest.raises(DataError, match=r"needs about 5\.0 GB more memory, and 2\.0 GB is free"):
        require_memory(5 * GB, "it")
