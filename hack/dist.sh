#!/usr/bin/env bash
# Writes an archive for each architecture, and their checksums, to dist/.
set -euo pipefail
cd "$(dirname "$0")/.."

version=${VERSION:-$(git describe --tags --always --dirty 2>/dev/null || echo devel)}
rm -rf dist
for arch in ${ARCHES:-amd64 arm64}; do
  name=machine-controller-manager-provider-vcd_${version}_linux_$arch
  echo "Building $name"
  mkdir -p "dist/$name"
  hack/build-static.sh "$arch" "$version" "dist/$name"
  cp -R LICENSE README.md docs kubernetes "dist/$name"
  rm "dist/$name"/kubernetes/*.go
  tar -C dist -czf "dist/$name.tar.gz" "$name"
  rm -r "dist/$name"
done

cd dist
if command -v sha256sum >/dev/null; then sha256sum ./*.tar.gz; else shasum -a 256 ./*.tar.gz; fi | sed 's| \./| |' >SHA256SUMS
cat SHA256SUMS
