"""`python -m foldwise` runs the command line."""

import os
import signal
import sys

from ._binary import create_environment, find_binary

if __name__ == "__main__":
    # Python ignores these signals, which the binary would inherit.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execve(find_binary(), ["foldwise", *sys.argv[1:]], create_environment())
