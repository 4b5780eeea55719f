version: "2"

run:
  tests: true
  build-tags: [e2e, compat, neighbours, prometheus, release]
  relative-path-mode: cfg
  allow-serial-runners: true

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/nsonboard/nsonboard]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - forbidigo
    - gochecksumtype
    - gocognit
    - gocritic
    - godox
    - intrange
    - misspell
    - modernize
    - nilerr
    - nilnesserr
    - noctx
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^testing\.(T|B|F|TB)\.Skip(f|Now)?$
          msg: a test that lacks something fails and says what
    gochecksumtype:
      default-signifies-exhaustive: false
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      # Imports run one way: cmd, webhook, provisioner, certs, internal. The API types are a
      # leaf that all may import.
      rules:
        product:
          files: ["!$test", "!${base-path}/test/**"]
          deny:
            - {pkg: github.com/nsonboard/nsonboard/test, desc: the product does not import its tests}
        below-cmd:
          files: ["!$test", "!${base-path}/test/**", "!${base-path}/cmd/**"]
          deny:
            - {pkg: github.com/nsonboard/nsonboard/cmd, desc: imports run down from cmd}
            - {pkg: github.com/nats-io/nats-server, desc: only the command links the NATS server}
            - {pkg: github.com/spf13/cobra, desc: only the command links cobra}
        below-webhook:
          files: ["${base-path}/provisioner/**", "${base-path}/certs/**", "${base-path}/internal/**"]
          deny:
            - {pkg: github.com/nsonboard/nsonboard/webhook, desc: imports run down from webhook}
        below-provisioner:
          files: ["${base-path}/certs/**", "${base-path}/internal/**"]
          list-mode: lax
          allow: [github.com/nsonboard/nsonboard/provisioner/api]
          deny:
            - {pkg: github.com/nsonboard/nsonboard/provisioner, desc: imports run down from provisioner}
        below-certs:
          files: ["${base-path}/internal/**"]
          deny:
            - {pkg: github.com/nsonboard/nsonboard/certs, desc: imports run down from certs}
        api:
          files: ["${base-path}/provisioner/api/**"]
          list-mode: lax
          allow: [github.com/nsonboard/nsonboard/provisioner/api]
          deny:
            - {pkg: github.com/nsonboard/nsonboard, desc: the API types are a leaf}
        decisions:
          files: ["${base-path}/internal/core/**", "${base-path}/internal/decide/**", "${base-path}/internal/budget/**", "!$test"]
          deny:
            - {pkg: sync, desc: a decision has no lock or goroutine}
            - {pkg: context, desc: a decision waits for nothing}
            - {pkg: math/rand, desc: the same inputs give the same decision}
            - {pkg: k8s.io/client-go, desc: a decision has no client}
            - {pkg: sigs.k8s.io/controller-runtime, desc: a decision has no client}
            - {pkg: github.com/nsonboard/nsonboard/internal/kube, desc: a decision has no client}
        render:
          files: ["${base-path}/internal/render/**", "!$test"]
          deny:
            - {pkg: context, desc: rendering waits for nothing}
            - {pkg: github.com/nsonboard/nsonboard/internal/kube, desc: rendering has no client}
        core:
          files: ["${base-path}/internal/core/**", "!$test"]
          deny:
            - {pkg: github.com/nsonboard/nsonboard/internal/render, desc: the results of expressions come in as data}
        nats:
          files: ["!$test", "!${base-path}/test/**", "!${base-path}/internal/queue/**"]
          deny:
            - {pkg: github.com/nats-io/nats.go, desc: internal/queue is the only package that speaks NATS}
        chaos:
          files: ["${base-path}/test/chaos/**"]
          list-mode: lax
          allow: [github.com/nsonboard/nsonboard/test]
          deny:
            - {pkg: github.com/nsonboard/nsonboard, desc: the checker shares no code with what it checks}
        real-servers:
          deny:
            - {pkg: sigs.k8s.io/controller-runtime/pkg/client/fake, desc: test against the real API server}
            - {pkg: k8s.io/client-go/kubernetes/fake, desc: test against the real API server}
            - {pkg: k8s.io/client-go/dynamic/fake, desc: test against the real API server}
  exclusions:
    generated: lax
    presets: [std-error-handling]
