# The targets that run the tools. Users' values never pass through Make's or a shell's expansion: they go
# to pipelines/ov3d in the environment, so spaces, quotes and $ in them stay text.
RUN_TARGETS := frames discover train eval detect view report reproduce
RUN_VARIABLES := $(shell sed -n 's/^    \([A-Z_]\+\)=.*/\1/p' pipelines/usage.txt)
RUN_GOALS := $(filter $(RUN_TARGETS),$(MAKECMDGOALS))

$(foreach name,$(RUN_VARIABLES),$(if $(filter-out undefined,$(origin $(name))),\
	$(eval override export $(name) := $$(value $(name)))))
MAKEOVERRIDES :=

.PHONY: $(RUN_TARGETS) run-goals demo setup setup-mpi help

all: $(BUILD)/bin/ov3d

$(BUILD)/bin/ov3d: | $(SHARE)
	@mkdir -p $(@D)
	@ln -sfnr pipelines $(BUILD)/share/ov3d/pipelines
	@ln -sfn ../share/ov3d/pipelines/ov3d $@

# All goals go to one run, which holds OUT's lock.
$(RUN_TARGETS): run-goals
	@:

run-goals: all
	+@$(BUILD)/bin/ov3d $(RUN_GOALS)

demo: all
	+@$(BUILD)/bin/ov3d demo

help:
	@cat pipelines/usage.txt

# Installs what the other goals need, and no more.
for_goals = $(if $(filter $1,$(MAKECMDGOALS)),$2)
setup:
	@packages/install build $(call for_goals,test% bench lint,test) $(call for_goals,lint format tidy,lint) \
		$(call for_goals,dist,dist) $(call for_goals,fuzz,fuzz) $(call for_goals,test-faults,faults) \
		$(call for_goals,test-slurm,slurm)

setup-mpi:
	@packages/install build mpi

# `make -j setup demo` must not compile before the libraries are there.
ifneq ($(filter setup,$(MAKECMDGOALS)),)
$(LIB_OBJECTS) $(TOOL_NAMES:%=$(BUILD)/obj/tools/%.o) $(VENV)/bin/python: | setup
$(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard tests/*/*.c)) fuzz test-sanitized: | setup
endif
