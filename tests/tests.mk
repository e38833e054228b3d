# Tests, benchmarks and lint.
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/test_*.c))
DRIVERS := $(patsubst tests/drivers/%.c,$(BUILD)/tests/%,$(wildcard tests/drivers/*.c))
SHARED_LIB := $(BUILD)/lib/libov3d.so
PYTHON := $(VENV)/bin/python
export OV3D_BUILD := $(abspath $(BUILD))

.PHONY: test test-unit test-cli test-reference test-examples test-faults test-faults-quick test-slurm bench format tidy lint

$(BUILD)/obj/tests/%.o: WARNINGS := -Wall

$(UNIT_TESTS): $(BUILD)/tests/%: $(BUILD)/obj/tests/unit/%.o $(LIB) | $(SHARE)
	@mkdir -p $(@D)
	@$(CC) $(OV_CFLAGS) $^ $(OV_LIBS) -lcmocka -o $@

$(DRIVERS): $(BUILD)/tests/%: $(BUILD)/obj/tests/drivers/%.o $(LIB) | $(SHARE)
	@mkdir -p $(@D)
	@$(CC) $(OV_CFLAGS) $^ $(OV_LIBS) -o $@

$(SHARED_LIB): $(LIB_OBJECTS)
	@mkdir -p $(@D)
	@$(CC) $(OV_CFLAGS) -shared $^ $(OV_LIBS) -o $@

$(PYTHON):
	python3 -m venv $(VENV)

$(VENV)/tests.installed: tests/requirements.txt | $(PYTHON)
	$(PYTHON) -m pip install --quiet --no-compile -r $<
	@touch $@

$(VENV)/bench.installed: tests/bench/requirements.txt $(VENV)/tests.installed
	$(PYTHON) -m pip install --quiet --no-compile -r $<
	@touch $@

# Under -j the suites run side by side, and threads that spin would take one another's cores.
test: export OMP_WAIT_POLICY := passive
test: test-unit test-cli test-reference

test-unit: $(UNIT_TESTS) all
	@set -e; for test in $(UNIT_TESTS); do echo "$$test"; $(EMULATOR) $$test; done

test-cli: all $(DRIVERS) $(VENV)/tests.installed
	PATH="$(abspath $(VENV))/bin:$$PATH" MAKEFLAGS= bats tests/cli

test-reference: all $(DRIVERS) $(SHARED_LIB) $(VENV)/tests.installed
	$(PYTHON) -m pytest -q -rs tests/reference

# The manual's examples for Open3D and Rerun, which are too large to install for every run of CI.
test-examples: all $(VENV)/tests.installed
	$(PYTHON) -m pip install --quiet --no-compile open3d rerun-sdk
	OV3D_EXAMPLES=yes $(PYTHON) -m pytest -q tests/reference/test_exports.py -k example

# Kills, failed writes and a full disk. KILLS=N changes the number of kills.
test-faults: all
	MAKEFLAGS= bats tests/faults

test-faults-quick: all
	MAKEFLAGS= bats --filter-tags quick tests/faults

# Beside a real one-node Slurm; needs root.
test-slurm: all
	MAKEFLAGS= tests/cluster/one-node bats tests/cluster

BENCH ?= *
# OV3D_CPU=avx2 holds the peers' libraries to AVX2 as well.
ifeq ($(OV3D_CPU),avx2)
bench: export ATEN_CPU_CAPABILITY := avx2
bench: export ONEDNN_MAX_CPU_ISA := AVX2
bench: export MKL_ENABLE_INSTRUCTIONS := AVX2
endif
bench: all $(DRIVERS) $(SHARED_LIB) $(VENV)/bench.installed
	@status=0; for bench in tests/bench/bench_$(BENCH).py; do $(PYTHON) $$bench $(BENCH_OPTIONS) || status=1; done; exit $$status

C_FILES = $(shell find lib tools tests mpi $(wildcard cuda) -name '*.[ch]' -o -name '*.cu' -o -name '*.cuh')
SHELL_FILES = $(shell grep -rlE '^.!.*(bash|bats|/sh)' .ci pipelines tests $(wildcard packages cuda))
FILES ?= $(filter-out mpi/%,$(filter %.c,$(C_FILES)))

format:
	@clang-format -i $(C_FILES)

tidy:
	@printf '%s\n' $(FILES) | xargs -P "$$(nproc)" -n 4 sh -c \
		'clang-tidy --quiet "$$@" -- -std=c17 $(OV_CPPFLAGS) -DOV_VERSION=\"\" -DOV_TOOLS=\"\"' clang-tidy

lint: tidy $(VENV)/tests.installed
	@clang-format --dry-run -Werror $(C_FILES)
	@awk -f tests/layers.awk $(filter lib/%,$(C_FILES))
	shellcheck -x $(SHELL_FILES)
	$(PYTHON) -m ruff check tests
	$(PYTHON) -m ruff format --check tests
	$(PYTHON) -m mypy tests/bench
