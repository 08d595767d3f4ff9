export CGO_ENABLED := 0
# For tests and linters too, so that they reuse what the build has compiled. The linker would drop the DWARF anyway.
# The largest libraries are generated code. With nothing inlined, they compile a quarter sooner and take 7 MB less.
GENERATED := github.com/aws k8s.io github.com/envoyproxy
export GOFLAGS := -trimpath -gcflags=all=-dwarf=false $(GENERATED:%='-gcflags=%/...=-l -dwarf=false') $(GOFLAGS)

SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
DEMO := examples/local.yaml
IMAGE := localhost/planner:dev
ARCH = $(shell go env GOARCH)

.PHONY: build cross image host-image dist assets demo demo-controller demo-down test test-charts conformance soak fuzz vulncheck test-vm golden generate bench lint
.PHONY: bench-objects bench-charts bench-controller bench-commands bench-memory

build:
	go build -ldflags='-s -w' -o bin/planner ./cmd/planner

# The builds that machines of either architecture run.
cross:
	GOOS=linux GOARCH=amd64 go build -ldflags='-s -w' -o bin/planner-linux-amd64 ./cmd/planner
	GOOS=linux GOARCH=arm64 go build -ldflags='-s -w' -o bin/planner-linux-arm64 ./cmd/planner

# The controller's image, which can set up machines of either architecture.
image: cross
	@scripts/image.sh bin/planner-image.tar $(IMAGE) bin/planner-linux-$(ARCH) bin/planner-linux-amd64 bin/planner-linux-arm64

# The same for this host's architecture alone, which spares the demo and the tests a second compilation.
host-image: build
	@scripts/image.sh bin/planner-host-image.tar localhost/planner:dev bin/planner

dist:
	@scripts/dist.sh

assets: build
	@scripts/assets.sh

demo: assets
	$(SUDO) bin/planner apply -f $(DEMO) --yes
	@rm -f .tools/kubeconfig
	umask 077 && $(SUDO) bin/planner kubeconfig -f $(DEMO) >.tools/kubeconfig
	.tools/bin/kubectl --kubeconfig .tools/kubeconfig wait --for=condition=Ready nodes --all >/dev/null
	.tools/bin/kubectl --kubeconfig .tools/kubeconfig get nodes

demo-controller: assets host-image
	@scripts/demo-controller.sh

demo-down: build
	$(SUDO) bin/planner destroy -f $(DEMO) --yes
	@rm -f .tools/kubeconfig

test: assets host-image
	@scripts/test.sh

# PLANNER_TEST_CHARTS=FOLDER names the real charts. Without it, this says what the folder must hold.
test-charts: assets
	@scripts/test-charts.sh

# NETWORK=local, vxlan or wireguard chooses one cluster, and FOCUS=PATTERN some of the tests.
conformance: assets
	@scripts/conformance.sh

soak: assets host-image
	@scripts/soak.sh

fuzz:
	@scripts/fuzz.sh

# VULNDB=file:///FOLDER reads a copy of the database.
vulncheck:
	go run golang.org/x/vuln/cmd/govulncheck@v1.10.0 $(if $(VULNDB),-db $(VULNDB)) ./cmd/planner

test-vm: assets
	@scripts/test-vm.sh

golden:
	go test ./internal/cli ./internal/node/nodeup -run TestGolden -update

# The controller's resource: its deep copies and its definition.
CRDS := charts/planner/crds
DEEP_COPIES := internal/controller/api/v1
generate:
	$$(go tool -C tools/kustomize-controller -n controller-gen) object crd paths=./internal/controller/api/... \
		output:crd:dir=$(CRDS) output:object:dir=$(DEEP_COPIES)

bench:
	go test -run '^$$' -bench . -benchmem -count 3 ./...

# These run bin/planner, most of them against a real API server. bench-charts needs PLANNER_TEST_CHARTS, as test-charts does.
bench-objects bench-charts bench-controller bench-commands bench-memory: assets
	@scripts/bench.sh $(@:bench-%=%)

lint:
	@scripts/lint.sh
