"""How many cores this job was given."""

import os

from microsvm.runtime.cgroups import core_limits

# Slurm, SGE, LSF, PBS Pro, Torque. The first that is set counts.
SCHEDULER_VARIABLES = (
    "SLURM_CPUS_PER_TASK",
    "SLURM_CPUS_ON_NODE",
    "NSLOTS",
    "LSB_DJOB_NUMPROC",
    "NCPUS",
    "PBS_NUM_PPN",
    "PBS_NP",
)


def granted_cores() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    counts = [os.environ.get(name, "") for name in SCHEDULER_VARIABLES]
    return min([usable, *core_limits(), *[int(text) for text in counts if text.isdecimal() and int(text) > 0][:1]])
