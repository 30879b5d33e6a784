#!/usr/bin/env bash
# Runs the chaos journey at length, and prints its figures.
set -euo pipefail
cd "$(dirname "$0")/.."

export CHAOS_LIVES=${CHAOS_LIVES:-1000} CHAOS_KILLS=${CHAOS_KILLS:-100} CHAOS_POOLS=${CHAOS_POOLS:-6}

go run ./cmd/sandbox prepare
# The journey fails by itself when it comes to a standstill, so its length needs no limit.
go test -count=1 -timeout 0 -v ./test/chaos -ginkgo.v -ginkgo.timeout 0
