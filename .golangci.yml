version: "2"
linters:
  default: standard
  enable: [depguard, errorlint, misspell, unconvert]
  exclusions:
    presets: [std-error-handling]
  settings:
    # Each rule lists the packages of Portyard that its files may import. Tests may import any.
    depguard:
      rules:
        base: # shared plumbing
          list-mode: lax
          files: ["**/internal/base/**", "**/internal/isa/**", "!$test"]
          deny: &others [{pkg: github.com/portyard/portyard, desc: see the layout in docs/architecture.md}]
          allow:
            - github.com/portyard/portyard/internal/base/
        protocol: # plain data
          list-mode: lax
          files: ["**/protocol/**", "!$test"]
          deny: *others
          allow:
            - github.com/portyard/portyard/internal/base/
            - github.com/portyard/portyard/internal/isa
        formats:
          list-mode: lax
          files: ["**/packagelists/**", "**/internal/source/**", "**/internal/home/**", "**/internal/evidence/**", "**/internal/recipefile/**", "!$test"]
          deny: *others
          allow:
            - github.com/portyard/portyard/internal/recipefile
            - github.com/portyard/portyard/internal/base/
            - github.com/portyard/portyard/protocol
            - github.com/portyard/portyard/internal/isa
            - github.com/portyard/portyard/internal/source
            - github.com/portyard/portyard/internal/sandbox/platform
            - github.com/portyard/portyard/internal/ship/naming
        ship: # packages and repositories, rendered from the store
          list-mode: lax
          files: ["**/internal/ship/**", "!$test"]
          deny: *others
          allow:
            - github.com/portyard/portyard/internal/base/
            - github.com/portyard/portyard/protocol
            - github.com/portyard/portyard/jetstream
            - github.com/portyard/portyard/internal/home
            - github.com/portyard/portyard/internal/ship
            - github.com/portyard/portyard/internal/sandbox/platform
        jetstream:
          list-mode: lax
          files: ["**/jetstream/**", "!$test"]
          deny: *others
          allow:
            - github.com/portyard/portyard/internal/base/
            - github.com/portyard/portyard/protocol
            - github.com/portyard/portyard/jetstream
            - github.com/portyard/portyard/internal/testing/faultpoint
        sandbox:
          list-mode: lax
          files: ["**/internal/sandbox/**", "!$test"]
          deny: *others
          allow:
            - github.com/portyard/portyard/internal/base/
            - github.com/portyard/portyard/protocol
            - github.com/portyard/portyard/internal/isa
            - github.com/portyard/portyard/internal/sandbox
        port: # a port knows nothing of the fleet
          list-mode: lax
          files: ["**/internal/port/**", "**/internal/settings/**", "!$test"]
          deny: *others
          allow:
            - github.com/portyard/portyard/internal/base/
            - github.com/portyard/portyard/protocol
            - github.com/portyard/portyard/internal/isa
            - github.com/portyard/portyard/internal/sandbox
            - github.com/portyard/portyard/internal/source
            - github.com/portyard/portyard/internal/port/
            - github.com/portyard/portyard/internal/ship$
            - github.com/portyard/portyard/internal/ship/naming
        nodes:
          list-mode: lax
          files: ["**/internal/worker/**", "**/agent-node/**", "**/board-node/**", "!$test"]
          deny: *others
          allow:
            - github.com/portyard/portyard/internal/base/
            - github.com/portyard/portyard/protocol
            - github.com/portyard/portyard/jetstream
            - github.com/portyard/portyard/agent-node
            - github.com/portyard/portyard/internal/home
            - github.com/portyard/portyard/internal/isa
            - github.com/portyard/portyard/internal/port
            - github.com/portyard/portyard/internal/sandbox
            - github.com/portyard/portyard/internal/settings
            - github.com/portyard/portyard/internal/worker
        coordinator-parts: # none of them holds the coordinator
          list-mode: lax
          files: ["**/coordinator/internal/**", "!$test"]
          deny: *others
          allow:
            - github.com/portyard/portyard/internal/base/
            - github.com/portyard/portyard/protocol
            - github.com/portyard/portyard/jetstream
            - github.com/portyard/portyard/packagelists
            - github.com/portyard/portyard/coordinator/internal/
            - github.com/portyard/portyard/internal/sandbox/platform
            - github.com/portyard/portyard/internal/source
            - github.com/portyard/portyard/internal/evidence
        coordinator:
          list-mode: lax
          files: ["**/coordinator/*.go", "!$test"]
          deny: *others
          allow:
            - github.com/portyard/portyard/internal/base/
            - github.com/portyard/portyard/protocol
            - github.com/portyard/portyard/jetstream
            - github.com/portyard/portyard/packagelists
            - github.com/portyard/portyard/coordinator/internal/
            - github.com/portyard/portyard/internal/sandbox/platform
            - github.com/portyard/portyard/internal/source
            - github.com/portyard/portyard/internal/testing/faultpoint
        outputs: # rendered from the store, with no container engine
          list-mode: lax
          files: ["**/internal/report/**", "**/internal/atesor/**", "**/internal/console/**", "**/coordinator/web/**", "!$test"]
          deny: *others
          allow:
            - github.com/portyard/portyard/internal/base/
            - github.com/portyard/portyard/protocol
            - github.com/portyard/portyard/coordinator
            - github.com/portyard/portyard/internal/home
            - github.com/portyard/portyard/internal/report
            - github.com/portyard/portyard/internal/source
            - github.com/portyard/portyard/internal/port/recipe
            - github.com/portyard/portyard/internal/port/patch
            - github.com/portyard/portyard/internal/sandbox/platform
            - github.com/portyard/portyard/internal/sandbox/machine$
            - github.com/portyard/portyard/internal/evidence
        services: # only these and cmd join a coordinator and nodes
          list-mode: lax
          files: ["**/internal/local/**", "**/internal/daemon/**", "**/internal/enrol/**", "!$test"]
          deny: *others
          allow:
            - github.com/portyard/portyard/internal/base/
            - github.com/portyard/portyard/protocol
            - github.com/portyard/portyard/jetstream
            - github.com/portyard/portyard/coordinator
            - github.com/portyard/portyard/agent-node
            - github.com/portyard/portyard/board-node
            - github.com/portyard/portyard/internal/home
            - github.com/portyard/portyard/internal/local
            - github.com/portyard/portyard/internal/report$
            - github.com/portyard/portyard/internal/sandbox
            - github.com/portyard/portyard/internal/settings
            - github.com/portyard/portyard/internal/testing/faultpoint
            - github.com/portyard/portyard/internal/source
            - github.com/portyard/portyard/internal/ship/repository
        nats:
          files: ["!**/jetstream/**", "!**/bench/**", "!**/systemtest/**", "!$test"]
          deny: [{pkg: github.com/nats-io, desc: all NATS use belongs in jetstream}]
        flags:
          files: ["!**/cmd/**", "!$test"]
          deny: [{pkg: github.com/spf13, desc: only cmd parses a command line}]
formatters:
  enable: [gofmt]
