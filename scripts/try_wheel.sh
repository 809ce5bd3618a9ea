#!/bin/sh
# Build the wheel, install it into a new environment outside the checkout, and use it there.
# The environment borrows .venv's dependencies, which would take minutes to install again.
set -eu
cd "$(dirname "$0")/.."
checkout=$(pwd)
pinned=$checkout/.venv/bin/python
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset PYTHONPATH
export PIP_QUIET=1 PIP_DISABLE_PIP_VERSION_CHECK=1
site='import sysconfig; print(sysconfig.get_path("purelib"))'

cd "$scratch"
"$pinned" -m pip wheel --no-deps "$checkout"
"$pinned" -m venv --without-pip env
"$pinned" -m pip --python env/bin/python install --no-deps ./*.whl
# Python reads no further .pth file in a folder that one names, so the editable install stays out.
"$pinned" -c "$site" >"$(env/bin/python -c "$site")/borrowed.pth"

env/bin/halu-guard --help >/dev/null
env/bin/python "$checkout/scripts/try_installed.py" langchain llama-index server
