# A coordinator and QEMU nodes:   docker compose up -d --scale agent=3
# Commands:                       docker compose exec coordinator portyard run smoke
# Settings go in node.env (an LLM, a proxy) and coordinator.env (a webhook).
name: portyard

x-settings: &settings
  restart: unless-stopped
  init: true

x-node: &node
  <<: *settings
  env_file: [{path: node.env, required: false}]
  image: localhost/portyard-node
  build:
    context: .
    target: node
  # The node runs a container engine. The jobs inside it are unprivileged.
  privileged: true
  stop_grace_period: 1m
  depends_on:
    coordinator:
      condition: service_started

services:
  coordinator:
    <<: *settings
    image: localhost/portyard-coordinator
    build:
      context: .
      target: coordinator
    env_file: [{path: coordinator.env, required: false}]
    command: [coordinator, --advertise, coordinator, --enroller-file, /join/enroller.json]
    environment:
      # Commands in this container go to the fleet.
      PORTYARD_SERVER: tls://127.0.0.1:4222
    ports:
      - ${PORTYARD_PUBLISH:-4222}:4222
    volumes:
      - state:/var/lib/portyard
      - join:/join
    healthcheck:
      test: [CMD, curl, -fsS, --noproxy, "*", http://127.0.0.1:8420/healthz]
      interval: 30s

  # Each replica enrols under its container's name, with a key of its own.
  agent:
    <<: *node
    command: [agent-node, --credentials, /join/enroller.json]
    volumes:
      - join:/join:ro
      - /var/lib/portyard
      - /var/cache/portyard
      - /var/lib/containers

  # PORTYARD_BOARD=porter@visionfive docker compose --profile board up -d
  board:
    <<: *node
    profiles: [board]
    command: [board-node, --credentials, /join/enroller.json, --ssh, "${PORTYARD_BOARD:-set-PORTYARD_BOARD}"]
    volumes:
      - join:/join:ro
      - ${PORTYARD_BOARD_SSH_DIR:-./boards}:/root/.ssh:ro
      - board-state:/var/lib/portyard
      - /var/cache/portyard
      - /var/lib/containers

volumes:
  state:
  join:
  board-state:
