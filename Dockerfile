# The engine's default registry serves both images. Build arguments name others.
ARG GO_IMAGE=golang:1.26
ARG BASE_IMAGE=debian:trixie-slim

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags '-s -w' -o /portyard ./cmd/portyard

# The coordinator, the client commands, and a board node that drives its board over SSH.
FROM ${BASE_IMAGE} AS tools
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ca-certificates curl debian-archive-keyring git openssh-client \
 && rm -rf /var/lib/apt/lists/*
ENV PORTYARD_HOME=/var/lib/portyard XDG_CACHE_HOME=/var/cache
ENTRYPOINT ["portyard"]

FROM tools AS coordinator
RUN useradd --uid 4222 --home-dir /var/lib/portyard portyard \
 && install -d -o portyard -m 0700 /var/lib/portyard /var/cache/portyard /join
COPY --from=build /portyard /usr/local/bin/portyard
USER portyard
CMD ["coordinator"]

# A node runs its sandboxes in an engine of its own, so it needs a privileged container.
FROM tools AS node
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends podman runc iproute2 nftables iptables mmdebstrap qemu-user-static xz-utils zstd \
 && rm -rf /var/lib/apt/lists/*
COPY packaging/container/containers.conf /etc/containers/containers.conf
COPY packaging/container/start-node /usr/local/bin/start-node
COPY --from=build /portyard /usr/local/bin/portyard
ENTRYPOINT ["start-node"]
CMD ["agent-node"]
