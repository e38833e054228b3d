# The functions that rules use. ov3d-step keeps each target's record, as Kbuild's if_changed does.
SHELL := bash
.SHELLFLAGS := -o pipefail -c
.NOTPARALLEL:

comma := ,
quote = '$(subst ','\'',$1)'
# $(call option,--NAME,VALUE): nothing without a value.
option = $(if $2,$1 $(call quote,$2))
# $(call ask,COMMAND): its output. If it fails it has said why, and Make stops.
ask = $(shell $1)$(if $(filter-out 0,$(.SHELLSTATUS)),$(error ))
# $(wildcard) remembers what a folder held when Make started.
exists = $(if $(realpath $1),$1)

planning := $(strip $(foreach letter,n q,$(findstring $(letter),$(firstword -$(MAKEFLAGS)))))
question := $(filter q,$(planning))
forced := $(findstring B,$(value OV3D_OPTIONS))
bare := $(value OV3D_BARE)

# Every rule is phony, so that its recipe is always considered. Times decide nothing.
own_targets := $(if $(value OV3D_RULES),$(shell \
	sed -E ':a; /\\$$/{N; s/\\\n//; ba}' "$$OV3D_RULES" | sed -nE '/^[^\t\#=][^=]*:[^=]*;/{s/:.*//p; d}; N; /^[^\t\#][^\n=]*:.*\n\t/s/:.*//p; D'))
.PHONY: $(own_targets)
stages :=
page = $(eval stages += $1)$(foreach target,$(filter-out $(own_targets),$1),$(eval .PHONY: $(target))$(target))
# A bare `view` takes the files that are there as they are.
stage = $(if $(and $(bare),$(call exists,$1)),$(eval stages += $1),$(call page,$1))

# What a rule may set for its target, as in `model.h5: private trained := yes`.
# Inputs that the rule does not have made first:
reads :=
# Stands for the outside files that the command names, in place of their fingerprints:
digest :=
# A folder that is part of the target, and other files that the command writes:
folder :=
by_products :=
# Whether the target is a trained model, and whether CACHE shares it:
trained :=
cached :=

# Each run that has something to keep gets a folder of its own.
kept := kept/$(shell n=1; while [[ -e kept/$$n ]]; do ((n++)); done; echo $$n)
# 0.2.0 kept no records, so nothing tells its files from edited ones.
adopted := $(call exists,.work/plan.mk)

step_options = $(addprefix --input=,$^ $(reads)) $(addprefix --by-product=,$(by_products)) $(folder:%=--folder=%) \
	$(digest:%=--digest=%) $(if $(trained),--trained) $(if $(cached),$(call option,--cache,$(SHARED_CACHE))) \
	--kept=$(kept) $(if $(adopted),--adopt) $(if $(or $(forced),$(filter $(due),$^ $(reads))),--force) \
	$(if $(LAUNCHER),$(call option,--launcher,$(LAUNCHER)) $(call option,--resources,$(CONFIG)))

# $(call step,COMMAND,OPTIONS OF ov3d-step). A plan has the commands themselves. It takes a target to be due if one
# of its inputs is, though a run goes on only from files whose content changed.
due :=
planned = $(if $1,$(eval due += $@)$1)
step_command = ov3d-step $2 $(step_options) $(if $(planning),--dry-run) -- $@ $(call quote,$1)
step = $(if $(planning),$(call planned,$(call ask,$(step_command))),exec $(step_command))
run = $(call step,$1)
launch = $(call step,$1,--launch)

# $(call in_parts,N,COMMAND FOR PART {},COMMAND THAT JOINS THEM)
parts = .work/parts/$(subst /,-,$@)
in_parts = $(call step,$3,--each=$(call quote,$2) --parts=$(parts) --shards=$1 --jobs=$(OV3D_JOBS))
# $(call numbered,PATTERN,N): for the shell, the N files that PATTERN names with %g.
numbered = $(if $(filter 1,$2),$(subst %g,0,$1),$$(seq -f $1 0 $(shell echo $$(($2 - 1)))))

# $(call sharded,COMMAND[,TOOL THAT JOINS]). The joined file records COMMAND, which by itself gives the same rows.
sharded = $(if $(filter 1,$(SHARDS)),$(call launch,$1 -o $@),$(call in_parts,$(SHARDS),\
	$1 --shard {}/$(SHARDS) -o $(parts)/{}.h5,\
	$(or $2,box-cat) $(call numbered,$(parts)/%g.h5,$(SHARDS)) --command=$(call quote,$1) -o $@))

# $(call always,COMMAND): for a goal's scores and messages, which are no reason for -q to fail.
always = $(if $(question),,$1)
tell = $(call always,echo $(call quote,$1) >&2)

# $(call consistent,TARGET[,INPUTS]): whether TARGET is what the files before it, as they are now, gave.
consistent = $(if $(and $(adopted),$(if $(call exists,.work/records/scenes.h5.json),,yes)),$(call exists,$1),$(strip \
	$(call ask,ov3d-step --consistent $(addprefix --input=,$2) $1)))
