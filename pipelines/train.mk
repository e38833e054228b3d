# Training a detector on the pseudo-labels, and running it.

TRAINING_INPUTS := scenes.h5 base.h5 classes.h5
NOVEL := $(if $(filter none,$(LABELS)),,$(FINAL_LABELS))
# The default method's pseudo-labels cover the base classes too, so what they lack is background for those.
COMPLETE := $(if $(LABELS)$(filter-out default,$(MATCHING)),,--labels-complete)
# A fault in the scored split should show before hours of training.
SCORABLE := $(if $(call wants,eval detector.txt),scorable)

# ROUNDS=2: a detector learns from each of two folds of the scenes, and revises the other's pseudo-labels.
folds: private trained := yes
$(call stage,folds): labels.h5 $(TRAINING_INPUTS) | $(SCORABLE)
	$(call in_parts,2,train3d$(call options,train3d,model.h5) scenes.h5 --base base.h5 --novel labels.h5 $(COMPLETE) \
		--classes classes.h5 $(ON_DEVICE) --hold-out {}/2 -o $(parts)/{}.h5,mv $(parts) $@)

# Lower scores are most of the boxes, and add nothing.
$(call stage,held-out.h5): folds scenes.h5
	$(call in_parts,2,$(detect3d) folds/{}.h5 scenes.h5 --fold {}/2 $(ON_DEVICE) -o $(parts)/{}.h5,\
		box-cat $(parts)/0.h5 $(parts)/1.h5 --min-score 0.05 -o $@)

$(UNCORRECTED)revised.h5: private ignored := method
$(call stage,$(UNCORRECTED)revised.h5): labels.h5 held-out.h5 base.h5 vocab.yaml
	$(call launch,$(hungarian-match) labels.h5 held-out.h5 --method second --base base.h5 --vocab vocab.yaml -o $@)

# NEW_NAMES=yes: the embedded proposals supervise zero-shot detection. Without SigLIP, OWL's regions are lifted instead.
$(call stage,regions.h5): scenes.h5 vocab.yaml
	$(call in_parts,$(SHARDS),$(ov2d-detect) scenes.h5 --vocab vocab.yaml $(WITH_CACHE) $(ON_DEVICE) \
		--shard {}/$(SHARDS) --regions $(parts)/{}.h5 -o /dev/null,\
		ov2d-import --quiet scenes.h5 $(call numbered,$(parts)/%g.h5,$(SHARDS)) -o $@)

lifted-regions.h5 things.h5: private ignored := method max-per-frame
$(call stage,lifted-regions.h5): scenes.h5 regions.h5
	$(call launch,$(backproject) scenes.h5 regions.h5 -o $@)

$(call stage,things.h5): lifted-regions.h5 proposals.h5 scenes.h5
	$(call launch,$(hungarian-match) lifted-regions.h5 proposals.h5 --scenes scenes.h5 --max-per-frame 20 -o $@)

FOLDS := $(if $(filter 2,$(ROUNDS)),folds)
THINGS := $(if $(filter yes,$(NEW_NAMES)),$(if $(SIGLIP),embedded.h5,things.h5 regions.h5))

model.h5: private trained := yes
model.h5: private by_products := losses.csv tensorboard
$(call stage,model.h5): $(NOVEL) $(TRAINING_INPUTS) $(FOLDS) $(THINGS) $(if $(VALIDATION),truth.h5) | $(SCORABLE)
	$(call launch,$(train3d) scenes.h5 --base base.h5 $(NOVEL:%=--novel %) $(COMPLETE) --classes classes.h5 \
		$(FOLDS:%=--init %/0.h5) $(if $(THINGS),--things $(THINGS:regions.h5=--regions regions.h5)) $(ON_DEVICE) \
		$(VALIDATION:%=--hold-out 0/% --val-truth truth.h5) --log losses.csv --tensorboard tensorboard -o $@)

ifdef WEIGHTS
$(call stage,predictions.h5): scenes.h5 $(if $(VOCABULARY),classes.h5)
	$(call launch,$(detect3d) $(call quote,$(WEIGHTS)) scenes.h5 $(if $(VOCABULARY),--classes classes.h5) $(ON_DEVICE) -o $@)
else
$(call stage,predictions.h5): eval/scenes.h5 model.h5
	$(call launch,$(detect3d) model.h5 eval/scenes.h5 $(ON_DEVICE) -o $@)
endif

$(call stage,detector.txt): eval/truth.h5 predictions.h5 vocab.yaml
	$(call run,$(eval-ap) eval/truth.h5 predictions.h5 --vocab vocab.yaml >$@)

.PHONY: train eval detect scorable losses.csv tensorboard
losses.csv tensorboard: model.h5 ;

scorable: eval/truth.h5 vocab.yaml
	$(call always,eval-ap $< $< --vocab vocab.yaml >/dev/null 2>&1 || { echo $(call quote,ov3d: EVAL_SPLIT=$(EVAL_SPLIT) \
		has no ground truth for these classes; give it with TRUTH=FILE$(comma) or run train instead of eval) >&2; false; })

train: model.h5
	$(call tell,Model: $(OUT)/model.h5)

eval: eval/truth.h5 predictions.h5 detector.txt | $(call wants,discover)
	$(call always,cat detector.txt)

detect: predictions.h5 truth.h5 $(VOCABULARY)
	$(call tell,Predictions: $(OUT)/predictions.h5)
	$(if $(VOCABULARY),$(call always,$(eval-ap) truth.h5 predictions.h5 --vocab vocab.yaml --optional))
