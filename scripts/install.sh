#!/bin/sh
# Make .venv with the pinned dependencies, CPU torch and spaCy's English pipeline.
set -eu
cd "$(dirname "$0")/.."

python=${PYTHON:-python3}
if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    echo "halu-guard needs Python 3.11 or newer. Name one, as in: make demo PYTHON=python3.11" >&2
    exit 2
fi
[ -x .venv/bin/pip ] || "$python" -m venv .venv
pip=".venv/bin/pip --quiet --disable-pip-version-check"

echo "Installing the dependencies into .venv; this takes a few minutes."
# On Linux the plain torch release brings gigabytes of CUDA, so look for the CPU build first:
# wherever pip is set up to look, then through uv, which knows where PyTorch keeps it.
torch=$(grep '^torch==' constraints.txt)
if [ "$(uname)" = Linux ] && ! $pip show torch >/dev/null 2>&1; then
    $pip install --no-deps "$torch+cpu" 2>/dev/null ||
        { $pip install uv &&
            .venv/bin/uv pip install --python .venv --no-deps --torch-backend cpu "$torch"; } ||
        echo "No CPU build of torch was found; taking the plain release." >&2
fi
$pip install --constraint constraints.txt --editable '.[amr,langchain,llama-index,ray,examples,dev]'

# spaCy's pipelines are not ordinary packages: they come from conda-forge or from spaCy itself.
if ! .venv/bin/python -c 'import en_core_web_sm' 2>/dev/null; then
    site=$(.venv/bin/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    if command -v micromamba >/dev/null &&
        micromamba create --yes --quiet --no-deps --prefix "$scratch/env" \
            --channel conda-forge spacy-model-en_core_web_sm=3.8.0 >/dev/null; then
        find "$scratch/env" -name 'en_core_web_sm*' -prune -exec cp -R {} "$site" \;
    else
        .venv/bin/python -m spacy download en_core_web_sm ||
            echo "spaCy's download failed; halu-guard will try huggingface.co." >&2
    fi
fi
