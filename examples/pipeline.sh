#!/usr/bin/env bash
# Train on one file and list the confident calls on another, with nothing written to disk.
# Usage: pipeline.sh TRAINING LABELS NEW
set -euo pipefail

microsvm train "$1" -l "$2" -q -o - |
  microsvm predict - "$3" --min-confidence 0.9 -q |
  awk -F '\t' -v OFS='\t' 'NR == 1 || $3 != "no-call" { print $1, $3, $5 }'
