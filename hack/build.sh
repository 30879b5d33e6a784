#!/usr/bin/env bash
# Builds the controllers and the sandbox into bin/. MCM's manager and CRDs go beside them, so that
# bin/sandbox needs neither Go nor this checkout.
set -euo pipefail
cd "$(dirname "$0")/.."

mcm=github.com/gardener/machine-controller-manager
version=$(git describe --tags --always --dirty 2>/dev/null || true)

echo "Building the controllers, the sandbox and MCM's manager into bin/ (a few minutes the first time)"
go build -o bin/ -ldflags "-X $(go list -m)/internal/version.stamped=$version" \
  ./cmd/machine-controller ./cmd/cloud-controller ./cmd/sandbox "$mcm/cmd/machine-controller-manager"
# This one runs inside real guests, among other libraries than the machine's.
CGO_ENABLED=0 go build -o bin/ ./cmd/sandbox-guest

mkdir -p bin/crds
install -m 0644 "$(go list -m -f '{{.Dir}}' "$mcm")"/kubernetes/crds/*.yaml bin/crds/
