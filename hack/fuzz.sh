#!/usr/bin/env bash
# Runs each fuzz target for FUZZTIME. Go fuzzes only one target at a time.
set -euo pipefail
cd "$(dirname "$0")/.."

found=0
while IFS=: read -r file declaration; do
  package=./$(dirname "$file") target=${declaration#func }
  echo "$target in $package"
  # Left alone, Go can spend a minute on shortening each input that reaches new code.
  go test -vet=off -run '^$' -fuzz "^$target\$" -fuzztime "${FUZZTIME:-10s}" -fuzzminimizetime 100x "$package" </dev/null
  found=$((found + 1))
done < <(grep -ro --include='*_test.go' '^func Fuzz[A-Za-z0-9_]*' internal pkg)

if [ "$found" -eq 0 ]; then
  echo "fuzz: no package has a fuzz target" >&2
  exit 1
fi
