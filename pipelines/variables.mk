# The user's variables (see usage.txt), their defaults, and the tools' options. Values are never expanded.
VARIABLES := $(OV3D_VARIABLES)
$(foreach name,$(VARIABLES) PIPELINES RULES_FOLDER,$(eval $(name) := $$(value OV3D_$(name))))
wants = $(filter $1,$(MAKECMDGOALS))
is_path = $(filter /%,$(firstword $1))

$(if $(DATASET),,$(error name the data, with DATASET=scannet, sunrgbd, custom or synthetic))
$(if $(DATA)$(filter synthetic,$(DATASET)),,$(error DATASET=custom needs DATA=FOLDER))
$(if $(and $(VOCAB),$(CLASSES)),$(error give VOCAB or CLASSES, not both))
$(if $(and $(WEIGHTS),$(call wants,discover train eval)),$(error WEIGHTS is for detect, view and report))
$(if $(and $(WEIGHTS),$(EDITS)),$(error EDITS corrects what discovery found, and so does not go with WEIGHTS))
$(if $(WEIGHTS),,$(if $(call wants,detect),$(error detect needs WEIGHTS=model.h5)))
$(if $(and $(filter 2,$(ROUNDS)),$(filter none,$(LABELS))),$(error ROUNDS=2 needs pseudo-labels to revise, found LABELS=none))
$(if $(SEED),$(if $(shell [[ $$OV3D_SEED =~ ^[0-9]+$$ ]] || echo no),$(error SEED: expected a whole number, found '$(SEED)')))
$(if $(VALIDATION),$(if $(shell [[ $$OV3D_VALIDATION =~ ^([2-9]|[1-9][0-9]+)$$ ]] || echo no),\
	$(error VALIDATION: expected a whole number of 2 or more, found '$(VALIDATION)')))
$(if $(and $(VALIDATION),$(filter 2,$(ROUNDS))),$(error VALIDATION cannot be used with ROUNDS=2, whose first round trains on every scene))
ifeq ($(HIERARCHY),table)
LLM_URL :=
LLM_MODEL :=
endif
ifndef bare
$(if $(and $(filter llm,$(HIERARCHY)),$(if $(LLM_URL),,none)),$(error HIERARCHY=llm needs LLM_URL and LLM_MODEL))
$(if $(filter 1,$(words $(if $(LLM_URL),url) $(if $(LLM_MODEL),model))),$(error LLM_URL and LLM_MODEL go together))
endif

SPLIT := $(or $(SPLIT),$(if $(WEIGHTS),all,train))
EVAL_SPLIT := $(or $(EVAL_SPLIT),val)
DEVICE := $(or $(DEVICE),auto)
LAUNCHER := $(if $(call is_path,$(LAUNCH)),$(LAUNCH),$(if $(filter slurm,$(LAUNCH)),$(PIPELINES)/launchers/slurm))
SHARED_CACHE := $(if $(call is_path,$(CACHE)),$(CACHE))
IMAGE_CACHE := $(if $(SHARED_CACHE),$(CACHE)/images,$(if $(CACHE),,cache/images))

# Generated rooms bring their own classes and simulated detections. Without DATA they are a stage too.
ROOMS := $(if $(DATA),,rooms)
DATA := $(or $(DATA),rooms)
ifeq ($(DATASET),synthetic)
INDEX := $(if $(DETECTIONS),$(INDEX),$(DATA)/index.json)
DETECTIONS := $(or $(DETECTIONS),$(DATA)/results.json)
endif

# With imported detections, no pretrained model runs unless it is asked for.
SAM := $(filter sam,$(or $(MASKS),$(if $(DETECTIONS),none,sam)))
SIGLIP := $(filter siglip,$(or $(NAMING),$(if $(DETECTIONS),none,siglip)))
PROPOSALS := $(if $(filter-out default,$(PROPOSALS)),$(PROPOSALS),$(if $(SAM),masks,geometry))
$(if $(and $(filter masks,$(PROPOSALS)),$(filter none,$(MASKS))),$(error PROPOSALS=masks cannot be used with MASKS=none))

vocab_scannet := $(PIPELINES)/../data/vocab/scannet60.yaml
vocab_sunrgbd := $(PIPELINES)/../data/vocab/sunrgbd46.yaml
vocab_synthetic := $(DATA)/vocab.yaml
vocab_custom := $(PIPELINES)/../data/indoor-classes.yaml
# With no list of the user's, a thing that fits no name of the shipped table is an object too.
UNLISTED := $(if $(VOCAB)$(CLASSES),,$(filter custom,$(DATASET)))
VOCAB := $(or $(VOCAB),$(if $(CLASSES)$(WEIGHTS),,$(vocab_$(DATASET))))
VOCABULARY := $(if $(VOCAB)$(CLASSES),vocab.yaml)

# With EDITS, a stage whose result is corrected writes a file with this prefix. It keeps its section of CONFIG.
UNCORRECTED := $(if $(EDITS),uncorrected-)

# The sources of the tools' options. A later one overrides an earlier one.
presets := datasets/$(DATASET) methods/$(METHOD) models/$(MODEL) $(if $(filter paper/uni3detr,$(METHOD)/$(MODEL)),paper-training)
preset_file = $(if $(wildcard $(here)/$1.yaml),$(call quote,$(PIPELINES)/$1.yaml))
config_files := $(foreach preset,$(presets),$(call preset_file,$(preset))) $(if $(CONFIG),$(call quote,$(CONFIG)))
from_variables := $(if $(LOSS)$(SEED),train3d: {$(LOSS:%=loss: %$(comma)) $(SEED:%=seed: %)}$(comma))\
	$(if $(filter llm,$(HIERARCHY)),llm-hier: {regenerate: true})
configs := $(foreach preset,$(presets),$(if $(call preset_file,$(preset)),--config $(call preset_file,$(preset)))) \
	$(call option,--config,$(CONFIG)) --config <(echo '{$(from_variables)}')

TOOLS := scene-synth scene-import scene-export llm-hier ov2d-import ov2d-detect backproject cagnostic3d \
	hungarian-match train3d detect3d eval-ap eval-report scene-view
configured := $(shell cat /dev/null $(config_files) <(echo '$(from_variables)') | tr -d '\0' | grep -aoF $(TOOLS:%=-e %))

# $(call options,TOOL,TARGET [OPTION THAT DOES NOT APPLY TO IT]...). A rule names the latter in `ignored`.
ignored :=
options = $(if $(filter $1,$(configured)),$(call ask,$1 $(configs) --show-stage '$(strip $2)'))
$(foreach tool,$(TOOLS),$(eval $(tool) = $(tool)$$(call options,$(tool),$$(@:uncorrected-%=%) $$(ignored))))
