MODULES := . autoscaler/provider e2e examples/controller

.PHONY: test e2e lint soak fuzz bench proto install-test apidiff release

# Needs only Go. RACE=-race adds the race detector, which needs a C compiler.
test:
	go test $(RACE) -timeout 30m ./...
	$(if $(RACE),go test ./nodegroup/internal/ledger # The exhaustive check is left out under the race detector.)
	cd autoscaler/provider && go test $(RACE) -timeout 30m ./...

# Needs etcd, kube-apiserver, kube-scheduler, kube-controller-manager, helm and promtool on PATH; see docs/e2e.md.
e2e:
	cd e2e && go test -count=1 -p 1 -timeout 60m ./...

# A cache shared with another checkout reports that one's paths, which no exclusion matches.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache
lint:
	@unformatted=$$(gofmt -l $$(git ls-files '*.go')); test -z "$$unformatted" || { echo "needs gofmt: $$unformatted"; exit 1; }
	@set -e; for module in $(MODULES); do echo "vet and lint $$module"; \
		(cd $$module && go vet -tags live ./... && golangci-lint run --build-tags live --config $(CURDIR)/.golangci.yml ./...); done

soak:
	scripts/soak

fuzz:
	scripts/fuzz

bench:
	go test -run '^$$' -bench . -benchmem -p 1 -timeout 60m ./...

proto:
	go generate ./autoscaler/...

install-test:
	scripts/install-test

apidiff:
	scripts/apidiff

release:
	scripts/release "$(VERSION)"
