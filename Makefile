# Every target does its own set-up on Debian 12, Ubuntu 24.04 or later: system packages, .venv and
# the development build, which leaves the extension in python/rushlight/.

PYTHON ?= python3
PYTHONS ?= $(PYTHON)
# A folder with Fashion-MNIST's four idx files. Without one, the demo installs Debian's copy.
DATA ?=
# For gpu-kit and gpu-check: the GPU machine's Python, where its logs go, and the steps if not all.
GPU_PYTHON_VERSION ?= 3.12
LOGS ?= build-gpu/logs
STEPS ?=
# For fuzz: which fuzzers run, and for how long each.
FUZZERS ?= $(notdir $(wildcard tests/fuzz/seeds/*))
FUZZ_SECONDS ?= 60

BIN := .venv/bin
BUILD_PACKAGES := g++ cmake ninja-build libcli11-dev libhwy-dev libfmt-dev libgloo-dev nlohmann-json3-dev libprotozero-dev libxxhash-dev python3-dev python3-venv
CPP_FOLDERS := src python/bindings tests benchmarks examples

.PHONY: test-arm64 test-inference wheel sanitize test-address-sanitizer test-thread-sanitizer fuzz clang
.PHONY: demo bench test test-cuda lint gpu-kit gpu-check build build-with-tests build-packages clean

demo: build .venv/has-demo
	$(if $(DATA),,tools/install_packages.sh dataset-fashion-mnist)
	$(BIN)/python examples/train_fashion_mnist.py $(if $(DATA),--data "$(DATA)")
	$(BIN)/python examples/classify_photograph.py

test: build-with-tests .venv/has-test
	ctest --test-dir build --output-on-failure
	$(BIN)/python -m pytest -q
	if [ -d build/emulated_gpu ]; then $(BIN)/python -m pytest -q tests/cuda; fi

# On an emulated GPU, which is built wherever NVRTC 13 and its headers are installed.
test-cuda: build-with-tests .venv/has-test
	$(BIN)/python -m pytest -q tests/cuda

define build_preset
	cmake --preset $(1) -DRUSHLIGHT_TESTS=$(2) -DPython_EXECUTABLE="$(CURDIR)/$(BIN)/python"
	cmake --build build-$(1) --parallel "$$(nproc)"
endef

# Builds a preset in build-PRESET/, runs its C++ tests, and has its command, under an emulator if
# one is given, run models that the development build saves.
define test_preset
	$(call build_preset,$(1),ON)
	ctest --test-dir build-$(1) --parallel "$$(nproc)" --output-on-failure
	RUSHLIGHT_COMMAND="$(2) $(CURDIR)/build-$(1)/rushlight" \
	  $(BIN)/python -m pytest -q tests/python/test_command.py
endef

# qemu cannot start a thread in a forked child.
test-arm64: export GTEST_FILTER = -ThreadPool.SurvivesFork
test-arm64: build-with-tests .venv/has-test
	tools/install_packages.sh g++-aarch64-linux-gnu qemu-user googletest
	$(call test_preset,arm64,qemu-aarch64 -L /usr/aarch64-linux-gnu -cpu cortex-a53)

test-inference: build-with-tests .venv/has-test
	$(call test_preset,inference)

sanitize: test-address-sanitizer test-thread-sanitizer

# Its `new` ends the process where it should throw, which hostile sizes rely on.
test-thread-sanitizer: CTEST_OPTIONS = --exclude-regex fuzz_calls
test-thread-sanitizer: PYTEST_OPTIONS = --ignore tests/python/test_odd_calls.py
test-address-sanitizer test-thread-sanitizer: test-%: clang
	$(call build_preset,$*,ON)
	ctest --test-dir build-$* --parallel "$$(nproc)" --output-on-failure $(CTEST_OPTIONS)
	RUSHLIGHT_COMMAND="$(CURDIR)/build-$*/rushlight" \
	  build-$*/bin/python -m pytest -q --capture=sys -m "not unsanitized" $(PYTEST_OPTIONS)

# A fuzzer that finds a fault stops, and leaves the input beside its program.
fuzz: clang
	$(call build_preset,address-sanitizer,ON) --target fuzzers
	$(BIN)/python tests/fuzz/write_corpus.py build-address-sanitizer/tests/fuzz/corpus
	cd build-address-sanitizer/tests/fuzz && for name in $(FUZZERS); do \
	  ./fuzz_$$name corpus/$$name "$(CURDIR)/tests/fuzz/seeds/$$name" \
	    -max_total_time=$(FUZZ_SECONDS) -timeout=60 || exit; \
	done

clang: .venv/has-test build-packages
	tools/install_packages.sh clang libclang-rt-dev llvm libgtest-dev libgmock-dev iproute2

# Leaves the sdist, and a wheel that is built from it for each of PYTHONS, in dist/.
wheel: .venv/has-package
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/python tools/package.py dist $(PYTHONS)

# PEER_PYTHON names a Python that has torch and torchvision. It rewrites the tables and the chart of
# docs/performance.md, and fails if a target is missed.
bench: build-with-tests
	$(call build_preset,inference,OFF)
	$(BIN)/python benchmarks/compare.py --write; speed=$$?; \
	$(BIN)/python benchmarks/frozen.py --write || speed=1; \
	$(BIN)/python benchmarks/deployment.py --write || speed=1; \
	$(BIN)/python benchmarks/interfaces.py --write || speed=1; \
	$(BIN)/python benchmarks/resources.py --write && exit $$speed

# mypy reads the examples too, and so needs what they import.
lint: build-with-tests .venv/has-lint .venv/has-demo
	tools/install_packages.sh clang-format-14 clang-tidy-14
	$(BIN)/python tools/check_layers.py
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	find $(CPP_FOLDERS) -name '*.cpp' -o -name '*.h' -o -name '*.cu*' | xargs clang-format-14 --dry-run --Werror
	run-clang-tidy-14 -p build -quiet '^$(CURDIR)/(src|python|tests|benchmarks)/' > build/tidy.log 2>&1 \
	  || { grep -A 3 'error' build/tidy.log; exit 1; }

gpu-kit: .venv/has-core build-packages
	tools/prepare_gpu_kit.sh .gpu-kit $(BIN)/python $(GPU_PYTHON_VERSION)

# This one alone installs nothing in the system, and needs no network: it builds from the kit.
gpu-check:
	$(PYTHON) tools/gpu_check.py .gpu-kit "$(LOGS)" $(STEPS)

define configure_and_build
	cmake -S . -B build -G Ninja -DRUSHLIGHT_TESTS=$(1) -DPython_EXECUTABLE="$(CURDIR)/$(BIN)/python"
	cmake --build build --parallel "$$(nproc)"
	ln -sf ../../build/rushlight $(BIN)/rushlight
	$(BIN)/python -m compileall -q python/rushlight
endef

build: .venv/has-core
	$(call configure_and_build,OFF)

build-with-tests: .venv/has-core
	tools/install_packages.sh libgtest-dev libgmock-dev iproute2
	$(call configure_and_build,ON)

build-packages:
	tools/install_packages.sh $(BUILD_PACKAGES)

$(BIN)/python: | build-packages
	$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: set PYTHON")'
	$(PYTHON) -m venv .venv

# The .pth file lets .venv import the package from the checkout.
.venv/has-core: pyproject.toml | $(BIN)/python
	$(BIN)/python tools/install_requirements.py
	echo "$(CURDIR)/python" > "$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/rushlight.pth"
	touch $@

.venv/has-%: .venv/has-core
	$(BIN)/python tools/install_requirements.py $*
	touch $@

clean:
	rm -rf build build-gpu .gpu-kit .venv python/rushlight/*.so python/rushlight/distributed/*.so
	rm -rf $(addprefix build-,address-sanitizer android arm64 inference library thread-sanitizer)
	rm -rf python/rushlight/include python/rushlight/lib
