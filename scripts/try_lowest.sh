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
# On Linux the plain torch release brings gigabytes of CUDA, so look for the CPU build wherever
# pip is set up to look. With UV_TORCH_BACKEND=cpu, uv takes it from PyTorch's own index.
torch=$(sed -n 's/^ *"torch>=\(.*\)",$/\1/p' "$checkout/pyproject.toml")
"$pinned/pip" --quiet --python env/bin/python install --no-deps "torch==$torch+cpu" 2>/dev/null ||
    echo "pip found no CPU build of torch $torch; uv will pick one." >&2
"$pinned/uv" pip install --quiet --cache-dir uv-cache --python env --resolution lowest-direct \
    "$checkout[langchain,llama-index]"
# Without this copy, spaCy's pipeline comes from huggingface.co.
find "$("$pinned/python" -c "$site")" -maxdepth 1 -name 'en_core_web_sm*' \
    -exec cp -R {} "$(env/bin/python -c "$site")" \;

env/bin/halu-guard check --help >/dev/null
env/bin/halu-guard check "$checkout/examples/replies.jsonl" --cache cache \
    --out reports.jsonl --csv table.csv --html page.html
env/bin/python "$checkout/scripts/try_installed.py" langchain llama-index
