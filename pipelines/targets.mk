# The targets that run the tools. They go to pipelines/ov3d, with the variables of the command line. Users' values
# never pass through Make's or a shell's expansion, so spaces, quotes and $ in them stay text.
RUN_TARGETS := frames discover train eval detect view report reproduce demo
RUN_FILES := $(addprefix %.,h5 csv html yaml json txt ply png) tensorboard folds rooms
RUN_GOALS := $(filter-out $(BUILD)/% $(VENV)/%,$(filter $(RUN_TARGETS) $(RUN_FILES),$(MAKECMDGOALS)))
RUN_VARIABLES := $(foreach name,$(shell sed -n 's/^    \([A-Z_]\+\)=.*/\1/p' pipelines/usage.txt),\
	$(if $(filter command,$(origin $(name))),$(name)))

$(foreach name,$(RUN_VARIABLES),$(eval override $(name) := $$(value $(name))))
MAKEOVERRIDES :=

define newline


endef
run_words = $(foreach name,$(RUN_VARIABLES),'$(name)=$(subst $(newline),;,$(subst ','\'',$($(name))))') $(RUN_GOALS)
dry_run := $(findstring n,$(filter-out ---%,$(firstword -$(MAKEFLAGS))))
dry_plan = $(subst <newline> ,$(newline),$(shell plan=$$($(BUILD)/bin/ov3d -n $(run_words)) && \
	printf '%s\n' "$$plan" | sed '$$!s/$$/<newline>/'))$(if $(filter-out 0,$(.SHELLSTATUS)),$(error no plan))

.PHONY: $(RUN_TARGETS) $(RUN_GOALS) run-goals setup setup-mpi help

all: $(BUILD)/bin/ov3d

$(BUILD)/bin/ov3d: | $(SHARE)
	@mkdir -p $(@D)
	@ln -sfnr pipelines $(BUILD)/share/ov3d/pipelines
	@ln -sfn ../share/ov3d/pipelines/ov3d $@

# All goals go to one run, which holds OUT's lock.
$(sort $(RUN_TARGETS) $(RUN_GOALS)): run-goals
	+@:

# With -n the recipe is that run's plan, so that all that Make prints can be pasted.
run-goals: all
ifeq ($(dry_run),)
	+@exec $(BUILD)/bin/ov3d $(run_words)
else
	$(if $(wildcard $(BUILD)/bin/ov3d-step),$(dry_plan),$(BUILD)/bin/ov3d $(run_words))
endif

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
