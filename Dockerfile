# A Dask worker that can run a load's generators, and the runner itself. See docs/cluster.md.
FROM python:3.11-slim AS build
COPY pyproject.toml README.md /src/
COPY runner /src/runner
COPY scenarios /src/scenarios
COPY schemas /src/schemas
COPY templates /src/templates
# hdrhistogram has no wheel for Arm, and is compiled there.
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev
RUN python -m venv /opt/runner && /opt/runner/bin/pip install --no-cache-dir '/src[cluster,redis,nats]'

FROM python:3.11-slim
COPY --from=build /opt/runner /opt/runner
ENV PATH=/opt/runner/bin:$PATH
RUN useradd --uid 10001 --create-home runner
USER 10001
WORKDIR /home/runner
CMD ["runner", "--help"]
