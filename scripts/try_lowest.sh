#!/bin/sh
# Install the lowest versions that pyproject.toml allows into a new environment, and use them there.
set -eu
cd "$(dirname "$0")/.."
checkout=$(pwd)
pinned=$checkout/.venv/bin
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset PYTHONPATH
site='import sysconfig; print(sysconfig.get_path("purelib"))'

cd "$scratch"
"$pinned/python" -m venv --without-pip env
# On Linux the plain torch release brings gigabytes of CUDA, so look for the CPU build first:
# wherever pip is set up to look, then through uv, which knows where PyTorch keeps it.
torch="torch==$(sed -n 's/^ *"torch>=\(.*\)",$/\1/p' "$checkout/pyproject.toml")"
if [ "$(uname)" = Linux ]; then
    "$pinned/pip" --quiet --python env/bin/python install --no-deps "$torch+cpu" 2>/dev/null ||
        "$pinned/uv" pip install --quiet --cache-dir uv-cache --python env --no-deps \
            --torch-backend cpu "$torch" ||
        echo "No CPU build of $torch was found; taking the plain release." >&2
fi
"$pinned/uv" pip install --quiet --cache-dir uv-cache --python env --resolution lowest-direct \
    "$checkout[langchain,llama-index,server]"
# Without this copy, spaCy's pipeline comes from huggingface.co.
find "$("$pinned/python" -c "$site")" -maxdepth 1 -name 'en_core_web_sm*' \
    -exec cp -R {} "$(env/bin/python -c "$site")" \;

env/bin/halu-guard check --help >/dev/null
env/bin/halu-guard check "$checkout/examples/replies.jsonl" --cache cache \
    --out reports.jsonl --csv table.csv --html page.html
env/bin/python "$checkout/scripts/try_installed.py" langchain llama-index server
