#!/bin/sh
# Python with only its standard library and the modules in this directory.
PYTHONPATH=$(dirname "$0") exec python3 -S "$@"
