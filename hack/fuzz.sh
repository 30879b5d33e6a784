#!/usr/bin/env bash
# Runs each fuzz target in pkg/ and internal/guest for FUZZTIME. Go fuzzes only one target at a time.
set -euo pipefail
cd "$(dirname "$0")/.."

found=0
for package in $(go list ./pkg/... ./internal/guest); do
  targets=$(go test -list '^Fuzz' "$package" | awk '/^Fuzz/')
  for target in $targets; do
    echo "$target in $package"
    go test -run '^$' -fuzz "^$target\$" -fuzztime "${FUZZTIME:-10s}" "$package"
    found=$((found + 1))
  done
done

if [ "$found" -eq 0 ]; then
  echo "fuzz: no package has a fuzz target" >&2
  exit 1
fi
