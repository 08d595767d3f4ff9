version: "2"
run:
  build-tags: [e2e, cross]
  timeout: 15m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - intrange
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        # Messages to the terminal, which has nowhere else to report to.
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    depguard:
      rules:
        engine:
          files: ["**/engine/*.go", "!$test"]
          deny:
            - {pkg: github.com/planner/planner, desc: the engine depends on nothing else here}
            - {pkg: k8s.io, desc: the engine knows no Kubernetes}
        targets:
          files: ["**/targets/cloud/*.go", "**/targets/dryrun/*.go"]
          deny:
            - {pkg: github.com/planner/planner/tasks, desc: a target knows no kind}
            - {pkg: github.com/planner/planner/models, desc: a target knows no model}
        tasks:
          files: ["**/tasks/**"]
          deny:
            - {pkg: github.com/planner/planner/models, desc: models import tasks}
        tasks-and-models:
          files: ["**/tasks/**", "**/models/**", "!$test"]
          deny:
            - {pkg: github.com/planner/planner/targets, desc: tasks and models cannot see which target runs}
        product:
          files: ["$all", "!$test", "!**/cmd/**", "!**/internal/testing/testrig/**", "!**/internal/testing/conformance/**"]
          deny:
            - {pkg: github.com/planner/planner/internal/cli, desc: only main imports the command line}
            - {pkg: github.com/planner/planner/internal/testing/testrig, desc: stand-ins are for tests}
  exclusions:
    rules:
      # A deferred Close of something that was only read.
      - {linters: [errcheck], source: 'defer .*\.Close\(\)$'}
      # Each kind has a private alias for its engine.Object, which is exported.
      - {linters: [revive], path: ^tasks/, text: 'unexported-return: .*Object,'}
formatters:
  enable: [gofmt, goimports]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
