# Neo4j for kgx, on loopback only. There is no default password:
#   NEO4J_PASSWORD=... docker compose -f docker/compose.yaml up --detach --wait
name: kgx
services:
  neo4j:
    image: neo4j:5.26.30
    environment:
      NEO4J_AUTH: neo4j/${NEO4J_PASSWORD:?Set NEO4J_PASSWORD to a password of at least 8 characters}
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
volumes:
  neo4j-data:
