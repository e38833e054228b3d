# Discovery: from frames and class names to pseudo-labels and objects.

ON_DEVICE := --device $(DEVICE)
WITH_CACHE := $(call option,--cache,$(IMAGE_CACHE))
# How lifted boxes and proposals are matched, whether METHOD or CONFIG says so; empty for the default.
MATCHING := $(patsubst --method=%,%,$(filter --method=%,$(call options,hungarian-match,labels.h5)))
JOIN_2D := ov2d-import --quiet scenes.h5
detector_2d = $(ov2d-detect) scenes.h5 $1 $(WITH_CACHE) $(ON_DEVICE)

# Class-agnostic regions with SAM's masks. They do not depend on the vocabulary.
masks.h5: private ignored := min-score nms-iou max-detections class-scores vectors template
$(call stage,masks.h5): scenes.h5
	$(call sharded,$(call detector_2d,--unnamed --masks),$(JOIN_2D))

ifndef DETECTIONS
detections.h5: private cached := yes
$(call stage,detections.h5): scenes.h5 vocab.yaml
	$(call sharded,$(call detector_2d,--vocab vocab.yaml $(if $(SAM),--masks)),$(JOIN_2D))
else
$(call stage,$(if $(SAM),imported.h5,detections.h5)): scenes.h5 vocab.yaml $(ROOMS)
	$(call launch,$(ov2d-import) scenes.h5 $(call quote,$(DETECTIONS)) $(call option,--index,$(INDEX)) --vocab vocab.yaml -o $@)
ifdef SAM
$(call stage,detections.h5): scenes.h5 imported.h5
	$(call sharded,$(call detector_2d,--segment imported.h5),$(JOIN_2D))
endif
endif

# Typical sizes and the scale of the scores are learnt once, so that all shards use the same.
$(call stage,priors.h5): scenes.h5 detections.h5 base.h5 vocab.yaml
	$(call launch,$(backproject) scenes.h5 detections.h5 --base base.h5 --vocab vocab.yaml --learn-priors -o $@)

$(call stage,lifted.h5): scenes.h5 detections.h5 priors.h5 vocab.yaml
	$(call sharded,$(backproject) scenes.h5 detections.h5 --priors priors.h5 --vocab vocab.yaml)

# PROPOSALS=scratch: a class-agnostic detector, trained on the base classes' boxes.
agnostic.h5: private trained := yes
agnostic.h5: private ignored := loss labels-complete keep-best val-count
$(call stage,agnostic.h5): scenes.h5 base.h5
	$(call launch,$(train3d) scenes.h5 --base base.h5 --agnostic $(ON_DEVICE) -o $@)

ifneq ($(call is_path,$(PROPOSALS)),)
$(call stage,proposals.h5): scenes.h5
	$(call launch,$(cagnostic3d) scenes.h5 --import $(call quote,$(PROPOSALS)) $(ON_DEVICE) -o $@)
else ifeq ($(PROPOSALS),masks)
$(call stage,proposals.h5): scenes.h5 masks.h5
	$(call sharded,$(cagnostic3d) scenes.h5 --regions masks.h5)
else ifeq ($(PROPOSALS),scratch)
$(call stage,proposals.h5): scenes.h5 agnostic.h5
	$(call sharded,$(cagnostic3d) scenes.h5 --model agnostic.h5 $(ON_DEVICE))
else
$(call stage,proposals.h5): scenes.h5
	$(call sharded,$(cagnostic3d) scenes.h5)
endif

# SigLIP embeds each proposal's best views, whatever the vocabulary, and then scores the classes. Without it, only
# METHOD=3d names the proposals, with the 2D detector.
$(call stage,embedded.h5): scenes.h5 proposals.h5
	$(call sharded,$(call detector_2d,--embed proposals.h5))

TO_NAME := $(if $(SIGLIP),embedded.h5,proposals.h5)
embedded.h5 $(if $(SIGLIP),named.h5): private ignored := template
$(call stage,named.h5): scenes.h5 $(TO_NAME) vocab.yaml
	$(call sharded,$(call detector_2d,--name $(TO_NAME) --vocab vocab.yaml))

INSTANCES := $(if $(SIGLIP)$(filter 3d,$(MATCHING)),named.h5,proposals.h5)
CONTEXT := --scenes scenes.h5 --base base.h5 --vocab vocab.yaml

ifneq ($(call is_path,$(LABELS)),)
$(call stage,$(UNCORRECTED)labels.h5): scenes.h5 vocab.yaml
	$(call run,box-cat $(call quote,$(LABELS)) --scenes scenes.h5 --vocab vocab.yaml -o $@)
else
$(call stage,$(UNCORRECTED)labels.h5): lifted.h5 $(INSTANCES) scenes.h5 base.h5 vocab.yaml
	$(call sharded,$(hungarian-match) lifted.h5 $(INSTANCES) $(CONTEXT))
endif

# One row for each physical object.
$(UNCORRECTED)objects.h5: private ignored := method max-per-frame
$(call stage,$(UNCORRECTED)objects.h5): $(UNCORRECTED)labels.h5 $(INSTANCES) scenes.h5 base.h5 vocab.yaml
	$(call sharded,$(hungarian-match) $< $(INSTANCES) --method objects $(CONTEXT) \
		$(if $(UNLISTED),--unlisted) $(if $(filter-out default,$(MATCHING)),--raw-scores))

ifdef EDITS
CORRECTED := labels.h5 objects.h5 revised.h5
$(foreach target,$(filter $(CORRECTED),$(own_targets)),\
	$(error with EDITS$(comma) $(target) holds the corrections; in RULES$(comma) make $(UNCORRECTED)$(target) instead))
$(foreach target,$(CORRECTED),$(call stage,$(target))): %: scenes.h5 $(UNCORRECTED)%
	$(call run,box-edit $^ $(call quote,$(EDITS)) $(if $(filter objects.h5,$@),,--quiet) -o $@)
endif

# ROUNDS=2 (self-training): train.mk revises the pseudo-labels.
FINAL_LABELS := $(if $(filter 2,$(ROUNDS)),revised.h5,labels.h5)
# Pseudo-labels are scored on the classes that discovery is left to find, and on the scenes that it saw.
LABEL_SCORING := --vocab vocab.yaml --only novel --listed-scenes --optional

$(call stage,labels.txt): truth.h5 $(FINAL_LABELS) vocab.yaml
	$(call run,$(eval-ap) truth.h5 $(FINAL_LABELS) $(LABEL_SCORING) >$@)

# A file of LABELS replaces discovery, and so runs no model.
OBJECTS := $(if $(call is_path,$(LABELS)),,objects.h5)

.PHONY: discover
discover: $(FINAL_LABELS) truth.h5 labels.txt $(OBJECTS)
	$(call tell,Labels: $(OUT)/$<)
	$(call always,cat labels.txt)
	$(if $(OBJECTS),$(call tell,Objects: $(OUT)/objects.h5))
	$(if $(OBJECTS),$(call always,box-cat objects.h5 --inventory >&2))
