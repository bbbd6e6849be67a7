# Each target installs what it needs into .venv and .tools. The machine needs Go, g++ and Python 3.11 or later.
# The client tests also need Maven, JDK 17 or later, and openssl.

PYTHON ?= python3
PREFIX ?= /usr/local
BINDIR = $(DESTDIR)$(patsubst ~/%,$(HOME)/%,$(PREFIX)/bin)
GOLANGCI_VERSION := v2.16.0
GOLANGCI := .tools/$(GOLANGCI_VERSION)/golangci-lint
JARS := .tools/isthmus/installed .tools/java/installed
KERNEL_PACKAGES := ./cuda/... ./gpu/...
C_FILES = $(shell find . -name '.?*' -prune -o -name dist -prune -o \( -name '*.c' -o -name '*.h' -o -name '*.cuh' \) -print)

# The programs find NVRTC's wheel there.
WITH_NVRTC := VIRTUAL_ENV="$$PWD/.venv"
# The demo needs the wheel only on a machine that has a GPU and no NVRTC of its own.
DEMO_NEEDS_NVRTC := $(and $(wildcard /dev/nvidia[0-9]*),$(if $(shell /sbin/ldconfig -p | grep 'libnvrtc.so.1[23]'),,yes))

# The demo and the tests start servers of their own, which these would lock.
unexport WARPFLIGHT_USER WARPFLIGHT_PASSWORD WARPFLIGHT_TOKEN WARPFLIGHT_TLS_CA

.PHONY: build server install dist demo test test-go test-simulated test-clients test-soak lint format gpu-bundle clean
.NOTPARALLEL:

build:
	go build -o bin/ ./cmd/...

server:
	go build -o bin/ ./cmd/warpflight

install: server
	install -D --mode 755 bin/warpflight "$(BINDIR)/warpflight"

DIST ?= dist
dist: server | .venv/pyvenv.cfg
	mkdir -p "$(DIST)"
	name=warpflight-$$(bin/warpflight --version | cut -d' ' -f2)-$$(go env GOOS)-$$(go env GOARCH) && \
	tar --create --gzip --file "$(DIST)/$$name.tar.gz" --owner 0 --group 0 --transform "s|^|$$name/|" \
		bin/warpflight README.md CHANGELOG.md docs
	.venv/bin/python -m pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir "$(DIST)" ./python

demo: build .venv/demo.installed $(if $(DEMO_NEEDS_NVRTC),.venv/nvrtc.installed)
	$(WITH_NVRTC) .venv/bin/python examples/python/demo.py

test: test-go test-simulated test-clients test-soak

# On the CPU device, unless WARPFLIGHT_TEST_DEVICE says cuda.
test-go: .venv/nvrtc.installed
	$(WITH_NVRTC) go test -timeout 30m ./...

# NVRTC compiles each of these kernels as well.
test-simulated: .venv/nvrtc.installed
	$(WITH_NVRTC) WARPFLIGHT_TEST_NVRTC=1 WARPFLIGHT_TEST_DEVICE=simulated go test -timeout 30m $(KERNEL_PACKAGES)

test-clients: build .venv/test.installed .venv/nvrtc.installed $(JARS)
	$(WITH_NVRTC) .venv/bin/python -m pytest integration

# The race detector keeps memory of its own, so resident memory says little here.
test-soak: .venv/test.installed
	go build -race -o bin/race/ ./cmd/warpflight
	WARPFLIGHT_BIN=bin/race/warpflight .venv/bin/python integration/bench/soak.py \
		--seconds 10 --rows 20000 --resident-slack 4096 --device-memory 64MiB

lint: $(GOLANGCI) .venv/lint.installed
	$(GOLANGCI) run
	@echo clang-format --dry-run && .venv/bin/clang-format --dry-run --Werror $(C_FILES)
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy

format: $(GOLANGCI) .venv/lint.installed
	$(GOLANGCI) fmt
	@.venv/bin/clang-format -i $(C_FILES)
	.venv/bin/ruff format

gpu-bundle: .venv/bundle.installed
	scripts/gpu-bundle.sh

clean:
	rm -rf bin dist .venv .tools

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

PIP_INSTALL := .venv/bin/python -m pip install --quiet --disable-pip-version-check

.venv/%.installed: $(wildcard requirements/*.txt) | .venv/pyvenv.cfg
	$(PIP_INSTALL) --requirement requirements/$*.txt
	@touch $@

.venv/bundle.installed: requirements/bundle.txt requirements/substrait.txt | .venv/pyvenv.cfg
	rm -rf .venv/bundle
	$(PIP_INSTALL) --no-deps --no-compile --target .venv/bundle --requirement $<
	@touch $@

.tools/java/installed: examples/java/pom.xml
$(JARS): .tools/%/installed: integration/%/pom.xml
	rm -rf $(@D)
	mvn --batch-mode --quiet --file $< org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies -DoutputDirectory="$$PWD/$(@D)"
	@touch $@

$(GOLANGCI):
	GOBIN="$$PWD/$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_VERSION)
