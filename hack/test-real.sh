#!/usr/bin/env bash
# Runs the journeys with real guests. Arguments go to `go test`, as in -ginkgo.focus=repair.
set -euo pipefail
cd "$(dirname "$0")/.."

go run ./cmd/sandbox prepare --guests real
go test -vet=off -tags real -count 1 -timeout 45m ./test/real/... "$@"
