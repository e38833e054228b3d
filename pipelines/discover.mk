# Discovery: from frames and class names to pseudo-labels.

ON_DEVICE := --device $(DEVICE)
WITH_CACHE := $(call option,--cache,$(IMAGE_CACHE))
# How lifted boxes and proposals are matched, whether METHOD or CONFIG says so; empty for the default.
MATCHING := $(patsubst --method=%,%,$(filter --method=%,$(call options,hungarian-match,labels.h5)))

ifdef DETECTIONS
$(call stage,detections.h5): scenes.h5 vocab.yaml $(ROOMS)
	$(call launch,$(ov2d-import) scenes.h5 $(call quote,$(DETECTIONS)) $(call option,--index,$(INDEX)) --vocab vocab.yaml -o $@)
else
detections.h5: private cached := yes
$(call stage,detections.h5): scenes.h5 vocab.yaml
	$(call sharded,$(ov2d-detect) scenes.h5 --vocab vocab.yaml $(WITH_CACHE) $(ON_DEVICE),ov2d-import --quiet scenes.h5)
endif

# Typical sizes and the scale of the scores are learnt once, so that all shards use the same.
$(call stage,priors.h5): scenes.h5 detections.h5 base.h5 vocab.yaml
	$(call launch,$(backproject) scenes.h5 detections.h5 --base base.h5 --vocab vocab.yaml --learn-priors -o $@)

$(call stage,lifted.h5): scenes.h5 detections.h5 priors.h5 vocab.yaml
	$(call sharded,$(backproject) scenes.h5 detections.h5 --priors priors.h5 --vocab vocab.yaml)

# PROPOSALS=scratch: a class-agnostic detector, trained on the base classes' boxes.
agnostic.h5: private trained := yes
agnostic.h5: private ignored := loss labels-complete
$(call stage,agnostic.h5): scenes.h5 base.h5
	$(call launch,$(train3d) scenes.h5 --base base.h5 --agnostic $(ON_DEVICE) -o $@)

ifneq ($(call is_path,$(PROPOSALS)),)
$(call stage,proposals.h5): scenes.h5
	$(call launch,$(cagnostic3d) scenes.h5 --import $(call quote,$(PROPOSALS)) -o $@)
else ifeq ($(PROPOSALS),scratch)
$(call stage,proposals.h5): scenes.h5 agnostic.h5
	$(call sharded,$(cagnostic3d) scenes.h5 --model agnostic.h5 $(ON_DEVICE))
else
$(call stage,proposals.h5): scenes.h5
	$(call sharded,$(cagnostic3d) scenes.h5)
endif

# METHOD=3d: proposals with classes from the images.
$(call stage,named.h5): scenes.h5 proposals.h5 vocab.yaml
	$(call sharded,$(ov2d-detect) scenes.h5 --name proposals.h5 --vocab vocab.yaml $(WITH_CACHE) $(ON_DEVICE))

ifneq ($(call is_path,$(LABELS)),)
$(call stage,labels.h5): scenes.h5 vocab.yaml
	$(call run,box-cat $(call quote,$(LABELS)) --scenes scenes.h5 --vocab vocab.yaml -o $@)
else
MATCHED := lifted.h5 $(if $(filter 3d,$(MATCHING)),named.h5,proposals.h5)
$(call stage,labels.h5): $(MATCHED) scenes.h5 base.h5 vocab.yaml
	$(call sharded,$(hungarian-match) $(MATCHED) --scenes scenes.h5 --base base.h5 --vocab vocab.yaml)
endif

# ROUNDS=2 (self-training): train.mk revises the pseudo-labels.
FINAL_LABELS := $(if $(filter 2,$(ROUNDS)),revised.h5,labels.h5)
# Pseudo-labels are scored on the classes that discovery is left to find, and on the scenes that it saw.
LABEL_SCORING := --vocab vocab.yaml --only novel --listed-scenes --optional

$(call stage,labels.txt): truth.h5 $(FINAL_LABELS) vocab.yaml
	$(call run,$(eval-ap) truth.h5 $(FINAL_LABELS) $(LABEL_SCORING) >$@)

.PHONY: discover
discover: $(FINAL_LABELS) truth.h5
	$(call tell,Labels: $(OUT)/$<)
	$(call always,$(eval-ap) truth.h5 $< $(LABEL_SCORING))
