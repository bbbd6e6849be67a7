#!/usr/bin/env bash
# Packs dist/gpu-bundle.tar.xz: the programs, the tests that use a device, and scripts/gpu-run.sh to run them on a
# machine that has no Go toolchain. `make gpu-bundle` calls it.
#
# PACKAGES chooses the Go tests, as in PACKAGES='./gpu ./cuda'. Each package takes a megabyte or more, so the default
# leaves out the example and the benchmarks, which only call the others.
set -euo pipefail
cd "$(dirname "$0")/.."

limit=$((40 << 20))
archive=dist/gpu-bundle.tar.xz
# A dot hides the copied source from Go's tools. The binaries stay, so that Go links only those that changed.
stage=dist/.stage
binaries=dist/.binaries
rm -rf "$stage" "$archive"
mkdir -p "$stage/gpu-bundle" "$binaries"
bundle=$stage/gpu-bundle

# Tests read their data, and some read the docs, so the whole source goes along.
git ls-files -z --cached --others --exclude-standard | tar --null --ignore-failed-read -cT - | tar -xC "$bundle"
cp -r .venv/bundle "$bundle/site-packages"
.venv/bin/python -m pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir "$bundle" ./python
.venv/bin/python -m zipfile --extract "$bundle"/warpflight-*.whl "$bundle/site-packages"
cp scripts/gpu-run.sh "$bundle/run"

flags=(-ldflags='-s -w' -buildvcs=false)
go build "${flags[@]}" -o "$binaries/bin/" ./cmd/...
cp -rl "$binaries/bin" "$bundle/"
# shellcheck disable=SC2086 # PACKAGES is a list.
packages=$(go list -test -f '{{range .Deps}}{{if eq . "warpflight/cuda/cudatest"}}{{$.ImportPath}}{{end}}{{end}}' \
  ${PACKAGES:-./cuda/... ./gpu/... ./exec/... ./flight/...} | sed -n 's|^warpflight/\([^ ]*\)\.test$|\1|p')
for package in $packages; do
  go test -c -vet=off "${flags[@]}" -o "$binaries/$package/go.test" "./$package"
  ln "$binaries/$package/go.test" "$bundle/$package/"
done

# The binaries hold the same libraries. In order of size, each finds most of itself in the one before, provided that
# the dictionary reaches that far.
(cd "$stage" && find gpu-bundle -type f -printf '%s %p\n' | sort -n | cut -d' ' -f2- | tar -cT -) |
  xz --threads=1 --lzma2=preset=1,dict=64MiB,mode=normal,nice=48,pb=0 >"$archive"
rm -rf "$stage"

size=$(stat -c %s "$archive")
echo "$archive: $((size >> 20)) MiB. On the GPU machine: tar -xf gpu-bundle.tar.xz && gpu-bundle/run tests"
if ((size >= limit)); then
  echo "The bundle must stay under $((limit >> 20)) MiB." >&2
  exit 1
fi
