#!/usr/bin/env bash
# Runs the specs that check us against files from outside this repository. They sit in files named
# *_external_test.go, behind the build tag and the Ginkgo label `external`.
set -euo pipefail
cd "$(dirname "$0")/.."

fail() {
  echo "verify-external: $*" >&2
  exit 1
}

if [ -z "${VCD_REFERENCE_DIR:-}" ]; then
  echo "Left out: VMware's schemas and the recordings of a real VCD."
  echo "To check against them, set VCD_REFERENCE_DIR to a folder with validate, xsd/ and recordings/."
  exit 0
fi
for entry in validate xsd recordings; do
  [ -e "$VCD_REFERENCE_DIR/$entry" ] || fail "VCD_REFERENCE_DIR ($VCD_REFERENCE_DIR) has no $entry"
done
for program in python3 xmllint; do
  command -v "$program" >/dev/null || fail "$program is not on PATH"
done

# Each suite runs in its own folder, where a relative path would point elsewhere.
VCD_REFERENCE_DIR=$(cd "$VCD_REFERENCE_DIR" && pwd)
export VCD_REFERENCE_DIR

packages=$(go list -tags external -f '{{.ImportPath}} {{.TestGoFiles}} {{.XTestGoFiles}}' ./... |
  awk '/_external_test\.go/ { print $1 }')
[ -n "$packages" ] || fail "no package has a file named *_external_test.go"

# shellcheck disable=SC2086 # one word per package
go test -tags external -count=1 $packages -ginkgo.label-filter=external -ginkgo.fail-on-empty
