#!/usr/bin/env bash
# Runs every spec and journey. Plain `go test ./...` works too, but then the first suite to need a
# sandbox fetches and builds its programs, on that suite's clock.
set -euo pipefail
cd "$(dirname "$0")/.."

go run ./cmd/sandbox prepare
go test -timeout 30m ./...
