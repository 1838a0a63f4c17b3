#!/bin/sh
set -eu
venv="$TESTRIG_CACHE/venv-$(sha256sum <requirements.txt | cut -c1-16)"
# The mark comes last, so a build that was cut short is made again.
if [ ! -e "$venv/complete" ]; then
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet -r requirements.txt
    touch "$venv/complete"
fi
echo "VIRTUAL_ENV=$venv" >>"$TESTRIG_ENV"
echo "PATH=$venv/bin:$PATH" >>"$TESTRIG_ENV"
