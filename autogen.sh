#!/bin/sh
# Makes ./configure in a checkout. A release tarball has it already.
set -eu
cd "$(dirname "$0")"
autoreconf --install
