version: "2"
run:
  build-tags: [e2e, cross, upstream]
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
    - lll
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
    lll:
      line-length: 140
      tab-width: 4
    # Imports run one way: cli -> providers -> cluster -> models -> tasks -> engine, and cluster -> targets -> engine.
    depguard:
      rules:
        engine:
          files: ["**/engine/*.go", "!$test"]
          deny:
            - {pkg: github.com/planner/planner, desc: the engine depends on nothing else here}
            - {pkg: k8s.io, desc: the engine knows no Kubernetes}
        below-tasks:
          files: ["**/targets/**", "**/internal/node/**", "**/internal/kube/**", "**/internal/state/**", "**/internal/text/**", "!$test"]
          deny:
            - {pkg: github.com/planner/planner/tasks, desc: this lies below the tasks}
            - {pkg: github.com/planner/planner/models, desc: this lies below the models}
            - {pkg: github.com/planner/planner/internal/cluster, desc: this lies below the lifecycle}
            - {pkg: github.com/planner/planner/internal/providers, desc: this knows no provider}
        tasks:
          files: ["**/tasks/**", "!$test"]
          deny:
            - {pkg: github.com/planner/planner/models, desc: models import tasks}
        below-cluster:
          files:
            - "**/tasks/**"
            - "**/models/**"
            - "**/internal/node/**"
            - "**/internal/kube/**"
            - "**/internal/state/**"
            - "**/internal/providers/*/*/**"
            - "!$test"
          deny:
            - {pkg: github.com/planner/planner/targets, desc: nothing below the lifecycle can see which target runs}
            - {pkg: github.com/planner/planner/internal/cluster, desc: the lifecycle imports this}
        neutral:
          files:
            - "**/internal/cli/**"
            - "**/internal/cluster/**"
            - "**/models/*.go"
            - "**/models/contents/**"
            - "**/models/nodes/**"
            - "**/tasks/*.go"
            - "**/tasks/kube/**"
            - "**/tasks/nodegroup/**"
            - "**/tasks/system/**"
            - "!**/providers.go"
            - "!**/*_providers.go"
            - "!**/*_aws*.go"
            - "!**/*_eks*.go"
            - "!**/*_hetzner*.go"
            - "!$test"
          deny:
            - {pkg: github.com/planner/planner/internal/providers, desc: this file is for every provider}
            - {pkg: github.com/planner/planner/models/aws, desc: this file is for every provider}
            - {pkg: github.com/planner/planner/models/eks, desc: this file is for every provider}
            - {pkg: github.com/planner/planner/models/hetzner, desc: this file is for every provider}
            - {pkg: github.com/planner/planner/models/local, desc: this file is for every provider}
            - {pkg: github.com/planner/planner/models/existing, desc: this file is for every provider}
            - {pkg: github.com/planner/planner/tasks/aws, desc: this file is for every provider}
            - {pkg: github.com/planner/planner/tasks/eks, desc: this file is for every provider}
            - {pkg: github.com/planner/planner/tasks/hetzner, desc: this file is for every provider}
            - {pkg: github.com/planner/planner/tasks/local, desc: this file is for every provider}
            - {pkg: github.com/aws, desc: this file is for every provider}
            - {pkg: github.com/hetznercloud, desc: this file is for every provider}
        no-terminal:
          files: ["**/internal/cluster/**", "**/internal/providers/*/*.go", "**/models/**", "**/tasks/**"]
          deny:
            - {pkg: github.com/spf13/cobra, desc: flags belong to the command line}
            - {pkg: golang.org/x/term, desc: the terminal belongs to the command line}
            - {pkg: os/signal, desc: signals belong to the command line}
        product:
          files: ["$all", "!$test", "!**/cmd/**", "!**/internal/cli/*.go", "!**/internal/testing/**", "!**/awsrig/**", "!**/hetznerrig/**"]
          deny:
            - {pkg: github.com/planner/planner/internal/cli, desc: only main imports the command line}
        no-stand-ins:
          files: ["$all", "!$test", "!**/internal/testing/**", "!**/awsrig/**", "!**/hetznerrig/**"]
          deny:
            - {pkg: github.com/planner/planner/internal/testing, desc: this is for tests}
            - {pkg: github.com/planner/planner/internal/providers/aws/awsrig, desc: stand-ins are for tests}
            - {pkg: github.com/planner/planner/internal/providers/hetzner/hetznerrig, desc: stand-ins are for tests}
  exclusions:
    rules:
      # A deferred Close of something that was only read.
      - {linters: [errcheck], source: 'defer .*\.Close\(\)$'}
      # A struct tag cannot be split over lines.
      - {linters: [lll], source: '`(json|plan|yaml|toml|xml):"'}
      # Each kind has a private alias for its engine.Object, which is exported.
      - {linters: [revive], path: ^tasks/, text: 'unexported-return: .*Object,'}
      # Users' kustomizations still have the fields that the library has deprecated.
      - {linters: [staticcheck], path: ^internal/kube/kustomize/, text: 'SA1019: k\.'}
formatters:
  enable: [gofmt, goimports]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
