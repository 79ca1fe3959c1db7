#!/usr/bin/env bash
# Is the classifier better than chance? One node: sbatch permutations.sbatch EXPR LABELS
#SBATCH --job-name=microsvm
#SBATCH --cpus-per-task=16
#SBATCH --mem=8G
#SBATCH --time=01:00:00
set -euo pipefail

# microsvm takes its number of cores from Slurm.
microsvm loocv "$1" -l "$2" --folds 10 --permutations 1000 -o heldout.tsv --summary heldout.json
