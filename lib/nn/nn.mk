# The CPU's ops are one source, built for any CPU and, on x86-64, again for AVX2 and for AVX-512.
# lib/nn/cpu/device.c chooses among the builds at run time.
CPU_OPS := $(filter-out %/device.c,$(wildcard lib/nn/cpu/*.c))
CPU_FLAGS_avx2 := -mavx2 -mfma -mtune=haswell
CPU_FLAGS_avx512 := -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mtune=skylake-avx512 -mprefer-vector-width=512

$(BUILD)/obj/lib/nn/cpu/%.o: OV_CFLAGS += -ffp-contract=fast

define cpu_build
LIB_OBJECTS += $(CPU_OPS:%.c=$(BUILD)/obj/%.$1.o)
$(BUILD)/obj/%.$1.o: %.c
	@mkdir -p $$(@D)
	@echo "cc $$< ($1)"
	@$$(CC) $$(OV_CPPFLAGS) -DOV_ISA=$1 $$(OV_CFLAGS) $(CPU_FLAGS_$1) $$(WARNINGS) -MMD -MP -c $$< -o $$@
endef

# There may be no compiler yet, when `make setup` is about to install it.
ifneq ($(filter x86_64%,$(shell $(CC) -dumpmachine 2>/dev/null || uname -m)),)
$(foreach isa,avx2 avx512,$(eval $(call cpu_build,$(isa))))
endif
