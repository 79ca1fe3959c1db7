"""Run a microsvm command on dask workers that Slurm starts. Needs microsvm[cluster] and dask-jobqueue.

python slurm_cluster.py --workers 8 --cores 4 -- loocv study.gct -l study.cls --permutations 1000
"""

import argparse
import subprocess
import sys

from dask_jobqueue import SLURMCluster

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--workers", type=int, default=4, help="Slurm jobs to ask for")
parser.add_argument("--cores", type=int, default=4, help="cores for each job")
parser.add_argument("--memory", default="8GB", help="memory for each job")
parser.add_argument("--walltime", default="01:00:00")
parser.add_argument("--interface", help="the network interface that the nodes share, such as ib0")
parser.add_argument("command", nargs="+", help="the microsvm command and its arguments")
options = parser.parse_args()

# One process for each core: small SVM fits spend most of their time holding Python's interpreter lock.
with SLURMCluster(
    cores=options.cores,
    processes=options.cores,
    memory=options.memory,
    walltime=options.walltime,
    interface=options.interface,
    scheduler_options={"dashboard": False},
) as cluster:
    cluster.scale(jobs=options.workers)
    done = subprocess.run(
        [sys.executable, "-m", "microsvm", *options.command, "--scheduler", cluster.scheduler_address]
    )
sys.exit(done.returncode)
