# Builds under the sanitizers, each in a folder of its own.
SANITIZERS := -g1 -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
SANITIZED = G_SLICE=always-malloc $(MAKE) NVCC= MPICC=

.PHONY: test-sanitized sanitized-pipeline fuzz fuzzers

test-sanitized:
	+@$(SANITIZED) --output-sync BUILD=$(BUILD)/sanitized CFLAGS='-Og $(SANITIZERS)' \
		KERNEL_CFLAGS='-O2 -fno-sanitize=undefined -fno-sanitize-address-use-after-scope' \
		$(UNIT_TESTS:$(BUILD)/tests/%=run-%) sanitized-pipeline

# The microkernel is too slow unless its sums stay in registers. Its loads and stores are still checked.
$(BUILD)/obj/lib/nn/cpu/kernel%o: OV_CFLAGS += $(KERNEL_CFLAGS)

run-test_%: $(BUILD)/tests/test_%
	$< $(ONLY_TESTS)

# This one runs every op forwards and backwards. The others repeat that, which here takes minutes.
run-test_nn_cases: ONLY_TESTS := threads_change_no_bit

# Tools leave their options to the exit, so only the unit tests check for leaks.
sanitized-pipeline: all
	@rm -rf $(BUILD)/run
	MAKEFLAGS= ASAN_OPTIONS=detect_leaks=0 $(BUILD)/bin/ov3d demo frames CONFIG=tests/tiny.yaml OUT=$(BUILD)/run

.PHONY: test-races run-races
test-races:
	+@$(SANITIZED) BUILD=$(BUILD)/races CFLAGS='-O1 -g1 -fsanitize=thread' RACES=1 run-races

ifeq ($(origin RACES),command line)
$(TOOLS): $(BUILD)/obj/tests/races/sync.o
# The function that chooses among clones would be instrumented too, and runs before the sanitizer has started.
OV_CPPFLAGS += '-Dtarget_clones(...)=noinline'
OV_LIBS += $(shell sed -nE 's/^WRAP.[^,]+, (\w+).*/-Wl,--wrap=\1/p' tests/races/sync.c)
run-races: $(TOOLS)
	MAKEFLAGS= bats tests/races
endif

# make fuzz [FUZZERS="boxes image"] [FUZZ_SECONDS=600]. What is found lands in $(BUILD)/fuzz/found.
FUZZERS ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_SECONDS ?= 600
FUZZ_CC ?= clang
# Clang's pointer-overflow check objects to NULL + 0, which is where an empty array ends.
FUZZ_CFLAGS := -O1 $(SANITIZERS) -fno-sanitize=pointer-overflow -fsanitize=fuzzer-no-link

fuzz:
	+@$(SANITIZED) BUILD=$(BUILD)/fuzz CC='$(FUZZ_CC)' CFLAGS='$(FUZZ_CFLAGS)' WARNINGS=-w fuzzers

fuzzers: $(FUZZERS:%=fuzz-%)

$(BUILD)/tests/fuzz_%: $(BUILD)/obj/tests/fuzz/fuzz_%.o $(LIB) | $(SHARE)
	@mkdir -p $(@D)
	@$(CC) $(OV_CFLAGS) -fsanitize=fuzzer $^ $(OV_LIBS) -o $@

fuzz-%: $(BUILD)/tests/fuzz_%
	@mkdir -p $(BUILD)/corpus/$* $(BUILD)/found
	@$< -max_total_time=$(FUZZ_SECONDS) -timeout=20 -malloc_limit_mb=1024 -artifact_prefix=$(BUILD)/found/$*- \
		$(BUILD)/corpus/$* $(wildcard tests/fuzz/seeds/$*) 2>$(BUILD)/$*.log || { tail -n 60 $(BUILD)/$*.log && false; }
	@echo "$*: $$(tail -n 1 $(BUILD)/$*.log)"
