#!/usr/bin/env bash
# Checks all that can be checked without a cluster, and changes no source file.
set -euo pipefail
cd "$(dirname "$0")/.."

# Pinned here, not in go.mod, whose versions the linter's own dependencies would move.
linter_version=v2.15.0
linter_dir=$PWD/bin/golangci-lint-$linter_version

echo "gofmt"
unformatted=$(gofmt -l cmd hack internal kubernetes pkg test)
if [ -n "$unformatted" ]; then
  printf 'Run gofmt -w on:\n%s\n' "$unformatted" >&2
  exit 1
fi

echo "go mod tidy"
go mod tidy -diff

echo "go vet"
# No file is left out by these tags, so one run covers all.
go vet -tags external,bench,real ./...

echo "what the releases offered"
# The next step takes the metrics from docs/reference/metrics.md, and this spec holds that page to the code.
go test ./pkg/controller -ginkgo.focus 'has a row for each metric' -ginkgo.fail-on-empty
go run ./test/release

if [ ! -x "$linter_dir/golangci-lint" ]; then
  echo "Building golangci-lint $linter_version (once)"
  GOBIN=$linter_dir go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$linter_version"
fi
echo "golangci-lint"
"$linter_dir/golangci-lint" run ./...
