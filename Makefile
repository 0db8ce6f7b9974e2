TOOLS := bin/tools
LINT := $(TOOLS)/golangci-lint
CONTROLLER_GEN := $(TOOLS)/controller-gen
BUF := $(TOOLS)/buf
HELM := $(TOOLS)/helm
KUBECTL := $(TOOLS)/kubectl
RELEASED := test/surface/released
# The commit of the release that test-upgrade starts from.
RELEASE ?= 897a7ce
PROTO := capacity/gateway/v1/gateway.proto
PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
# Each of these packages gets its deepcopy code and its CRDs beside its types.
APIS := api/fleet api/blueprints/v1alpha1 api/capacity/v1alpha1 api/sync/v1alpha1 api/tenancy/v1alpha1 docs/examples/passwords/v1alpha1 docs/examples/volumes/v1alpha1 test/e2e/api test/bench/api
GENERATED := api $(APIS) docs/reference $(RELEASED)
# The packages whose tests start no server. Those that need one are in test and docs/examples.
UNIT_TESTED := ./api/... ./cmd/... ./internal/... ./pkg/... ./providers/... ./runtime/... ./test/surface
# The packages that each keep one kcp busy with hundreds of workspaces.
TESTED_ON_BUSY_KCP := ./test/services ./test/e2e
TESTED_ON_QUIET_KCP = $(filter-out $(shell go list $(UNIT_TESTED) $(TESTED_ON_BUSY_KCP)),$(shell go list ./...))
# The benchmark and the browser test are modules of their own, so that importers do not inherit what they need.
MODULES := . test/bench test/browser
# The linter's cache remembers file paths. Shared between checkouts, it reports findings in the wrong one, and
# misses the comments that excuse them.
export GOLANGCI_LINT_CACHE := $(CURDIR)/$(TOOLS)/lint-cache

.DEFAULT_GOAL := help
.PHONY: help build dist kcp run test test-unit test-on-servers test-unit-race test-interop test-bench test-browser test-cert-manager test-upgrade soak bench lint generate verify

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-18s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Write bin/bindery
	go build -o bin/bindery ./cmd/bindery

dist: ## Write archives and their checksums into dist. PLATFORMS=linux/amd64 builds only that
	.ci/dist $(PLATFORMS)

kcp: ## Write bin/kcp: the pinned kcp, built once into the user's cache, or KCP_BINARY
	go run ./internal/launcher/install bin/kcp

run: build ## Start a kcp with sample tenants, and serve them
	exec bin/bindery dev

# The servers, the compiler and the linter spend much of their time collecting garbage, which these two trade for memory.
test test-bench lint verify: export GOGC ?= 300
test test-bench lint verify: export GOMEMLIMIT ?= 5GiB

# What the two modules share is compiled once, before they are tested side by side.
test: kcp $(HELM) $(KUBECTL) ## Run the tests, on a real kcp
	go run ./internal/launcher/install bin/kube-apiserver bin/etcd
	go build -race ./...
	@$(MAKE) --no-print-directory -j 3 test-on-servers test-interop test-unit-race

test-unit: ## Run the tests beside each package, which need no server. GOFLAGS=-cover adds their coverage
	go test $(UNIT_TESTED)

# The number of packages at a time does not grow with the cores, since each starts servers of its own.
# The second group waits for the first, because it compiles programs and starts more servers. Beside that work,
# a busy kcp times out requests. The longest packages come first. "make lint" runs go vet.
test-on-servers:
	go test -race -vet=off -count=1 -p 2 -timeout 40m $(TESTED_ON_BUSY_KCP)
	go test -race -vet=off -count=1 -p 3 -timeout 40m ./test/manual ./test/soak $(TESTED_ON_QUIET_KCP)

# With a low priority, the unit tests use the CPU time that the others leave while they wait for a server.
test-unit-race:
	nice -n 10 go test -race -vet=off -count=1 -p 2 -timeout 40m $(UNIT_TESTED)

test-interop:
	cd test/bench && go test -race -vet=off -count=1 -timeout 30m ./interop

test-bench: kcp ## Test the benchmark, with a tiny run
	cd test/bench && go test -race -vet=off -count=1 -timeout 30m $$(go list ./... | grep -v /interop)

test-browser: build kcp $(KUBECTL) ## Test the console in Chromium. SCREENSHOTS=DIR keeps a picture of each page
	cd test/browser && go test -count=1 -timeout 15m . -screenshots '$(abspath $(SCREENSHOTS))'

test-cert-manager: kcp $(TOOLS)/cert-manager ## Serve the real cert-manager's API to tenants
	go test -count=1 -tags certmanager -run CertManager ./test/services

test-upgrade: kcp $(TOOLS)/bindery-$(RELEASE) ## Serve what a release's binary has made. RELEASE=COMMIT can be changed
	go test -count=1 -v -tags upgrade -run '^TestUpgradeOf' ./test/services -released $(CURDIR)/$(TOOLS)/bindery-$(RELEASE)

soak: kcp ## Break things at random under real replicas. SEED=1 and DURATION=10m can be changed
	go test -count=1 -timeout 0 -v ./test/soak -seed $(or $(SEED),1) -duration $(or $(DURATION),10m)

bench: kcp ## Compare with the floor and the stock stack; takes two hours. BENCH=--help lists the options
	cd test/bench && go build -o ../../bin/bench .
	bin/bench --out bin/bench-results $(BENCH)
	go test -run '^$$' -bench . -benchtime 1x -timeout 0 ./test/services
	go test -run '^$$' -bench . ./providers/blueprint/internal/rollout ./pkg/cli/internal/console

lint: $(LINT) ## Run golangci-lint and go vet
	for module in $(MODULES); do (cd $$module && $(CURDIR)/$(LINT) run && go vet ./...) || exit 1; done

generate: $(CONTROLLER_GEN) $(BUF) ## Write deepcopy code, CRDs, the gateway's code and the reference; refuse a change that breaks users
	@$(BUF) generate
	@for api in $(APIS); do (cd $$api && $(CURDIR)/$(CONTROLLER_GEN) object crd paths=. output:crd:dir=.) || exit 1; done
	@go run ./test/surface
	@$(BUF) breaking api --against $(RELEASED)/proto
	@cp api/$(PROTO) $(RELEASED)/proto/$(PROTO)

verify: ## Check that generated files and module files are current, and that nothing released is broken
	@before=$$(cat $$(find $(GENERATED) -type f | sort) | cksum) && $(MAKE) -s generate && \
	test "$$before" = "$$(cat $$(find $(GENERATED) -type f | sort) | cksum)" || \
	{ echo 'Generated files were out of date; commit what "make generate" wrote.'; exit 1; }
	for module in $(MODULES); do (cd $$module && go mod tidy -diff) || exit 1; done

$(TOOLS)/%: test/tools/%/go.mod test/tools/%/go.sum
	cd test/tools/$* && GOWORK=off go build -o $(CURDIR)/$@ tool

# Helm links most of kubectl. Their module has the root's versions of what they share, so that the go command compiles it once.
$(KUBECTL): $(wildcard test/tools/helm/go.* test/tools/helm/kubectl/*)
	cd test/tools/helm && GOWORK=off go build -o $(CURDIR)/$@ ./kubectl

$(TOOLS)/cert-manager: $(wildcard test/tools/cert-manager/*)
	cd test/tools/cert-manager && GOWORK=off go build -o $(CURDIR)/$@ .

$(TOOLS)/bindery-$(RELEASE):
	source=$$(mktemp -d) && trap 'rm -rf "$$source"' EXIT && git archive $(RELEASE) | tar -x -C "$$source" && \
	cd "$$source" && GOWORK=off go build -o $(CURDIR)/$@ ./cmd/bindery
