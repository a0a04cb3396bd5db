"""Importing this lets Ctrl-C end a job's process at once, and without a traceback."""

import signal

signal.signal(signal.SIGINT, signal.SIG_DFL)
