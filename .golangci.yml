version: "2"
linters:
  default: standard
  enable: [depguard, errorlint, misspell, unconvert]
  exclusions:
    presets: [std-error-handling]
  settings:
    # Imports point one way: cmd, coordinator and nodes, worker, port, its steps, sandbox.
    depguard:
      rules:
        protocol:
          files: ["**/protocol/*.go", "!$test"]
          deny:
            - {pkg: github.com/portyard/portyard, desc: protocol is plain data}
        nats:
          files: ["!**/jetstream/**", "!**/bench/**", "!**/systemtest/**", "!$test"]
          deny:
            - {pkg: github.com/nats-io, desc: all NATS use belongs in jetstream}
        coordinator:
          files: ["**/coordinator/**", "!$test"]
          deny:
            - {pkg: github.com/portyard/portyard/agent-node, desc: only cmd joins the coordinator and a node}
            - {pkg: github.com/portyard/portyard/board-node, desc: only cmd joins the coordinator and a node}
            - {pkg: github.com/portyard/portyard/internal/worker, desc: only cmd joins the coordinator and a node}
        nodes:
          files: ["**/agent-node/**", "**/board-node/**", "**/internal/worker/**", "!$test"]
          deny:
            - {pkg: github.com/portyard/portyard/coordinator, desc: only cmd joins the coordinator and a node}
        port:
          files: ["**/internal/port/**", "!$test"]
          deny:
            - {pkg: github.com/portyard/portyard/jetstream, desc: a port knows nothing of NATS}
            - {pkg: github.com/portyard/portyard/coordinator, desc: a port knows nothing of the fleet}
            - {pkg: github.com/portyard/portyard/internal/worker, desc: the worker calls the port}
            - {pkg: github.com/portyard/portyard/agent-node, desc: nodes call the port}
            - {pkg: github.com/portyard/portyard/board-node, desc: nodes call the port}
        steps:
          files:
            - "**/internal/source/**"
            - "**/internal/port/scout/**"
            - "**/internal/port/*/**"
            - "**/internal/port/repair/**"
            - "**/internal/port/verify/**"
            - "**/internal/port/optimize/**"
            - "**/internal/sandbox/**"
            - "!$test"
          deny:
            - {pkg: github.com/portyard/portyard/internal/port$, desc: the port calls its steps}
            - {pkg: github.com/portyard/portyard/jetstream, desc: a step knows nothing of NATS}
            - {pkg: github.com/portyard/portyard/coordinator, desc: a step knows nothing of the fleet}
            - {pkg: github.com/portyard/portyard/internal/worker, desc: a step knows nothing of the fleet}
            - {pkg: github.com/portyard/portyard/agent-node, desc: nodes call the port}
            - {pkg: github.com/portyard/portyard/board-node, desc: nodes call the port}
formatters:
  enable: [gofmt]
