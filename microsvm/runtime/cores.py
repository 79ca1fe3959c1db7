"""How many cores this job was given."""

import os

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
    from joblib import cpu_count  # heeds affinity and the cgroup's quota

    counts = [os.environ.get(name, "") for name in SCHEDULER_VARIABLES]
    return min([cpu_count(), *[int(text) for text in counts if text.isdecimal() and int(text) > 0][:1]])
