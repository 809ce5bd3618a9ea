#!/bin/sh
# Make .venv with the pinned dependencies, CPU torch and spaCy's English and Chinese pipelines.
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
$pip install --constraint constraints.txt --editable '.[amr,langchain,llama-index,ray,server,zh,examples,dev]'

# spaCy's pipelines are not ordinary packages: they come from conda-forge or from spaCy itself.
site=$(.venv/bin/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
for name in en_core_web_sm zh_core_web_sm; do
    if [ -d "$site/$name" ]; then
        continue
    elif command -v micromamba >/dev/null &&
        micromamba create --yes --quiet --no-deps --prefix "$scratch/$name-env" \
            --channel conda-forge "spacy-model-$name=3.8.0" >/dev/null; then
        find "$scratch/$name-env" -mindepth 1 -name "$name*" -prune -exec cp -R {} "$site" \;
    else
        .venv/bin/python -m spacy download "$name" ||
            echo "spaCy's download of $name failed; halu-guard will try huggingface.co." >&2
    fi
done
