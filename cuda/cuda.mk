# The CUDA module, built wherever nvcc is found. `make NVCC=` leaves it out.
NVCC ?= $(firstword $(shell command -v nvcc) $(wildcard /usr/local/cuda/bin/nvcc))

# An older toolkit must not stop the rest from building.
NVCC_RECENT := $(if $(NVCC),$(shell $(NVCC) --version | grep -E 'release (12\.[5-9]|1[3-9]|[2-9][0-9])'))
$(if $(NVCC),$(if $(NVCC_RECENT),,$(warning building without CUDA: $(NVCC) is not release 12.5 or later)))

# sm_80's code also runs on sm_86 to sm_89, and later cards compile its PTX. Only Hopper has wgmma.
# PTX needs a driver as new as the toolkit, so Blackwell gets its own code from the toolkits that know it (12.8 on).
BLACKWELL = $(patsubst sm_%,%,$(filter sm_100 sm_120,$(shell $(NVCC) --list-gpu-code)))
CUDA_TARGETS ?= arch=compute_80,code=[sm_80,compute_80] arch=compute_90a,code=sm_90a \
	$(foreach n,$(BLACKWELL),arch=compute_$n,code=sm_$n)
NVCCFLAGS ?= -O3

CUDA_MODULE := $(if $(NVCC_RECENT),$(BUILD)/lib/ov3d-cuda.so)
CUDA_OBJECTS := $(patsubst %.cu,$(BUILD)/obj/%.o,$(wildcard cuda/*.cu))
OV_NVCCFLAGS = $(CUDA_TARGETS:%=-gencode '%') $(NVCCFLAGS) --prec-div=false --prec-sqrt=false \
	-Xcompiler -fPIC,-fvisibility=hidden,-Wall $(if $(WERROR),-Werror all-warnings)

.PHONY: cuda
all cuda: $(CUDA_MODULE)

$(BUILD)/obj/%.o: %.cu
	@mkdir -p $(@D)
	@echo "nvcc $<"
	@$(NVCC) -std=c++17 -Ilib $(OV_NVCCFLAGS) -MMD -MP -c $< -o $@

# The CUDA runtime is linked in, so that only the driver and cuBLASLt are needed to run it.
$(BUILD)/lib/ov3d-cuda.so: $(CUDA_OBJECTS)
	@mkdir -p $(@D)
	@$(NVCC) $(OV_NVCCFLAGS) -shared $^ -lcublasLt -ldl -Xlinker --no-undefined -o $@
