# The pages. They never train: they show the detector only while it is what the present pseudo-labels gave.

DISCOVERED := $(if $(WEIGHTS)$(call is_path,$(LABELS)),,yes)
RESULT := $(if $(WEIGHTS),predictions.h5,labels.h5)
# The page applies the corrections itself, so that each can be taken back. A bare `view` makes do with what is there.
WITH_EDITS := $(if $(and $(EDITS),$(DISCOVERED),$(shell [[ -e $$OV3D_EDITS ]] && echo yes)),$(call option,--edits,$(EDITS)))
INVENTORY := $(if $(DISCOVERED),$(if $(WITH_EDITS),$(UNCORRECTED))objects.h5)
ifdef bare
INVENTORY := $(call exists,$(INVENTORY))
endif
SHOWN := $(if $(DISCOVERED),lifted.h5 proposals.h5) $(INVENTORY) $(RESULT)
SEEN := $(if $(DISCOVERED),detections.h5)
WITH_VOCAB := $(VOCABULARY:%=--vocab %)
SCORING := $(if $(WEIGHTS),$(WITH_VOCAB) --optional,$(LABEL_SCORING))
TRAINING := $(call wants,train eval)

losses = $(if $(WEIGHTS),,$(if $(filter model.h5,$(due)),losses.csv,$(if $(call consistent,model.h5),$(call exists,losses.csv))))
evaluated = $(or $(call wants,eval),$(and $(if $(WEIGHTS),,yes),$(call consistent,eval/truth.h5),$(call consistent,predictions.h5,model.h5)))

$(call page,view.html): scenes.h5 $(SHOWN) $(SEEN) truth.h5 $(VOCABULARY) | $(if $(bare),,$(INVENTORY:uncorrected-%=%))
	$(call run,$(scene-view) scenes.h5 $(SHOWN) --truth truth.h5 $(SEEN:%=--detections %) $(WITH_VOCAB) \
		$(if $(INVENTORY),$(WITH_EDITS)) -o $@)

# Without ground truth there is no report.
report.html: private reads = $(losses)
$(call page,report.html): truth.h5 $(RESULT) scenes.h5 $(SEEN) $(VOCABULARY) | $(TRAINING)
	$(call run,rm -f $@ && $(eval-report) truth.h5 $(RESULT) $(SCORING) $(SEEN:%=--scenes scenes.h5 --detections %) \
		$(losses:%=--log %) -o $@)

# $(call after_eval,COMMAND). The page of an earlier detector is removed.
after_eval = $(if $(evaluated),$(call run,$1),$(if $(call exists,$@),$(call run,rm -f $@)))
eval/view.html eval/report.html: private reads = eval/scenes.h5 eval/truth.h5 predictions.h5 $(VOCABULARY) $(losses)

$(call page,eval/view.html): | $(RESULT) $(TRAINING)
	$(call after_eval,$(scene-view) eval/scenes.h5 predictions.h5 --truth eval/truth.h5 $(WITH_VOCAB) -o $@)

$(call page,eval/report.html): | $(RESULT) $(TRAINING)
	$(call after_eval,$(eval-report) eval/truth.h5 predictions.h5 $(WITH_VOCAB) $(losses:%=--log %) -o $@)

tell_pages = $(foreach file,$^,$(if $(call exists,$(file)),$(call tell,$1: $(OUT)/$(file));))
tell_outdated = $(if $(bare),$(if $(call consistent,$(RESULT)),,\
	$(call tell,ov3d: $(RESULT) is shown as it is$(comma) though it or a file before it has changed since it was made)))
tell_unscored = $(if $(WEIGHTS)$(evaluated),,$(if $(call exists,eval/truth.h5),\
	$(call tell,ov3d: no page on the detector: predictions.h5 is out of date$(comma) and the target eval renews it)))

.PHONY: view report
view: view.html eval/view.html
	$(tell_outdated)
	$(tell_unscored)
	$(if $(question),,$(call tell_pages,Page))

report: report.html eval/report.html
	$(tell_outdated)
	$(tell_unscored)
	$(if $(question),,$(call tell_pages,Report))
