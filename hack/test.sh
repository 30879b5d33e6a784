#!/usr/bin/env bash
# Runs every spec and journey. Plain `go test ./...` works too, but then the first suite to need a
# sandbox fetches and builds its programs, on that suite's clock.
set -euo pipefail
cd "$(dirname "$0")/.."

# go test shows a skipped spec only with -v.
if ! git cat-file -e "$(cat test/upgrade/release.txt)^{commit}" 2>/dev/null; then
  echo "Skipping the upgrade journey: it builds the release from git history, which this clone lacks (git fetch --unshallow)"
fi

go run ./cmd/sandbox prepare
go test -timeout 30m ./...
