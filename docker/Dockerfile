# kgx for a server that NEO4J_URI names: the image has no Java. Build it from the checkout's root:
#   docker build --file docker/Dockerfile --tag kgx .
FROM python:3.11-slim-bookworm

RUN --mount=type=bind,target=/source,readwrite \
    pip install --no-cache-dir --constraint /source/constraints.txt '/source[ray]'

RUN useradd --create-home kgx
USER kgx
WORKDIR /home/kgx
# Together these keep Ray from reporting usage, and from asking the clouds' metadata services where it runs.
ENV RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=""
RUN echo '{}' > ray_bootstrap_config.yaml

ENTRYPOINT ["kgx"]
CMD ["worker"]
