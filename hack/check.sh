#!/usr/bin/env bash
# Checks all that can be checked without running the code, and changes nothing.
set -euo pipefail
cd "$(dirname "$0")/.."

# Pinned here, not in go.mod, whose versions the linter's own dependencies would move.
linter_version=v2.15.0
linter_dir=$PWD/bin/golangci-lint-$linter_version

echo "gofmt"
unformatted=$(gofmt -l cmd internal kubernetes pkg test)
if [ -n "$unformatted" ]; then
  printf 'Run gofmt -w on:\n%s\n' "$unformatted" >&2
  exit 1
fi

echo "go mod tidy"
go mod tidy -diff

echo "go vet"
go vet ./...
go vet -tags external,bench ./...

if [ ! -x "$linter_dir/golangci-lint" ]; then
  echo "Building golangci-lint $linter_version (once)"
  GOBIN=$linter_dir go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$linter_version"
fi
echo "golangci-lint"
"$linter_dir/golangci-lint" run ./...
