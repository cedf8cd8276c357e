FROM python:3.12-slim

ENV PYTHONUNBUFFERED=1 NUMBA_CACHE_DIR=/var/cache/firsttouch
RUN useradd --create-home firsttouch && install --directory --owner firsttouch "$NUMBA_CACHE_DIR"

COPY pyproject.toml README.md /src/
COPY app /src/app
COPY connectors /src/connectors
COPY engine /src/engine
COPY replay_data /src/replay_data
RUN pip install --no-cache-dir "/src[feed]" && rm -r /src

USER firsttouch
WORKDIR /home/firsttouch
# Compiles the engine and the readers now, so that a container on this kind of CPU starts at once.
RUN firsttouch replay
RUN python -c "from firsttouch.connectors.sources.messages import compile_readers; compile_readers()"

ENTRYPOINT ["firsttouch"]
CMD ["--help"]
