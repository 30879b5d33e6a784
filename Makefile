.DEFAULT_GOAL := help
.PHONY: help build demo sandbox test check verify-external deflake

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/machine-controller and bin/sandbox
	@hack/build.sh

demo: build ## Watch a pool scale up, roll and scale down on a simulated VCD
	@bin/sandbox demo

sandbox: build ## Run the demo's world until Ctrl-C, to try it with kubectl
	@bin/sandbox up --dir .sandbox

test: ## Run every spec and journey
	@hack/test.sh

check: ## Check formatting, go vet, the linters and go.mod
	@hack/check.sh

verify-external: ## Check against VMware's schemas and recordings in VCD_REFERENCE_DIR
	@hack/verify-external.sh

deflake: ## Repeat the tests in random order under the race detector (ROUNDS, PACKAGES)
	@hack/deflake.sh
