#!/usr/bin/env bash
# Runs the specs of our own packages under the race detector.
set -euo pipefail
cd "$(dirname "$0")/.."

# A suite that starts a whole sandbox has the controller in another process, out of the detector's sight.
sandbox=$(go list -m)/internal/sandbox
packages=$(go list -f '{{.ImportPath}} {{join .Imports " "}} {{join .TestImports " "}} {{join .XTestImports " "}} ' ./... |
  grep -vF "$sandbox " | cut -d ' ' -f 1)

# shellcheck disable=SC2086 # one word per package
go test -race $packages
