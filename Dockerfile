# halu-guard's server, on the CPU, with its models inside. See docs/deploy.md.
FROM python:3.11-slim AS build

RUN pip install --no-cache-dir uv && python -m venv /opt/halu-guard
ENV VIRTUAL_ENV=/opt/halu-guard
WORKDIR /source
COPY . .
# The plain torch release would bring gigabytes of CUDA.
RUN uv pip install --no-cache --compile-bytecode --torch-backend cpu \
        --constraint constraints.txt ".[server]" \
    && /opt/halu-guard/bin/python -m spacy download en_core_web_sm


FROM python:3.11-slim

COPY --from=build /opt/halu-guard /opt/halu-guard
ENV PATH=/opt/halu-guard/bin:$PATH
RUN useradd --create-home --uid 10001 halu-guard
USER 10001
WORKDIR /home/halu-guard

ARG PRESET=default
# "en other" adds the models for replies in other languages.
ARG LANGUAGES=en
RUN for language in $LANGUAGES; do \
        halu-guard download --preset "$PRESET" --language "$language" || exit 1; \
    done
ENV HF_HUB_OFFLINE=1

EXPOSE 8000
HEALTHCHECK --start-period=120s CMD ["python", "-c", \
    "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/ready'); exit(c.getresponse().status != 200)"]
# Not loopback, so the server starts only with HALU_GUARD_TOKEN set.
ENTRYPOINT ["halu-guard", "serve", "--host", "0.0.0.0"]
