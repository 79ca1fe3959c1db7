"""Measure how honest the estimates are, through the Python interface: evidence.py SHARED [PART ...]"""

import sys

import honesty
import paper
import pooling
import travel
import trees

PARTS = {part.__name__: part for module in (honesty, paper, travel, pooling, trees) for part in module.PARTS}

if __name__ == "__main__":
    for name in sys.argv[2:] or PARTS:
        PARTS[name]()
