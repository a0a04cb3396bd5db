"""A job's process: `python -m c2a.pipeline STAGE/KEY THREADS LOG`."""

import sys

import c2a.pipeline.interrupts  # noqa: F401
from c2a.pipeline.runner import main

main(*sys.argv[1:])
