# Neo4j and `kgx worker`, on loopback only. There is no default password:
#   NEO4J_PASSWORD=... docker compose --file docker/compose.yaml up --detach --wait
# `--profile ray` adds a Ray cluster, which publishes no port and needs RAY_AUTH_TOKEN.
name: kgx

x-kgx: &kgx
  build:
    context: ..
    dockerfile: docker/Dockerfile
  init: true
  restart: unless-stopped

x-database: &database
  NEO4J_URI: bolt://neo4j:7687
  NEO4J_PASSWORD: ${NEO4J_PASSWORD:?Set NEO4J_PASSWORD to 8 characters or more, without a slash}

x-ray-access: &ray-access
  RAY_AUTH_MODE: token
  RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:-}

x-ray: &ray
  <<: *kgx
  profiles: [ray]
  entrypoint: [ray, start, --block]
  # Ray's object store lives in shared memory, of which Docker gives 64 MB.
  shm_size: 4gb
  healthcheck:
    test: [CMD, ray, health-check, --address=ray-head:6379]
    interval: 20s
    start_period: 60s

services:
  neo4j:
    image: neo4j:5.26.30
    environment:
      NEO4J_AUTH: neo4j/${NEO4J_PASSWORD:?Set NEO4J_PASSWORD to 8 characters or more, without a slash}
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_client_allow__telemetry: "false"
    ports:
      - 127.0.0.1:7474:7474
      - 127.0.0.1:7687:7687
    volumes:
      - neo4j-data:/data
    healthcheck:
      test: [CMD, wget, --quiet, --spider, "http://localhost:7474"]
      interval: 5s
      retries: 30
    restart: unless-stopped

  worker:
    <<: *kgx
    command: [worker, --heartbeat, /tmp/alive]
    environment: *database
    volumes:
      - kgx-home:/home/kgx
    depends_on:
      neo4j:
        condition: service_healthy
    healthcheck:
      test: [CMD-SHELL, 'test -n "$$(find /tmp/alive -mmin -1)"']
      interval: 10s
      start_period: 30s

  ray-head:
    <<: *ray
    command: [--head, --port=6379, --include-dashboard=false]
    environment:
      <<: [*database, *ray-access]
    volumes:
      - kgx-home:/home/kgx

  ray-node:
    <<: *ray
    command: [--address=ray-head:6379]
    environment: *ray-access
    depends_on:
      ray-head:
        condition: service_healthy

volumes:
  neo4j-data:
  kgx-home:
