#!/usr/bin/env bash
# Prints the benchmark's figures. They gate nothing.
set -euo pipefail
cd "$(dirname "$0")/.."

go test -tags bench -count=1 -timeout 0 -v ./test/bench
