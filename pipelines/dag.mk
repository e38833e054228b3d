# The DAG, run inside OUT by pipelines/ov3d. Users' values reach recipes only as quoted environment variables.
include .work/plan.mk

SHELL := bash
.DELETE_ON_ERROR:
.PHONY: frames discover train eval detect view report

# Steps that run side by side split the cores between them; a step that runs alone has them all. So that the two
# kinds never meet, each stage waits for the one before: those are the prerequisites after "|".
# A batch job has cores of its own, and 0 threads means all of those.
side_by_side = $(words $(wordlist 1,$(OV3D_JOBS),$1))
share_among = --threads $(if $(cores),$(shell echo $$(($(cores) > $(side_by_side) ? $(cores) / $(side_by_side) : 1))),0) $(ALONE)

run = "$$PIPELINES/step" $@
ALONE := --config settings.yaml
SHARE := $(call share_among,$(main_shards))
IMPORT_SHARE := $(call share_among,$(main_shards) $(eval_shards))
IMPORTED := scenes.h5 $(if $(scored),eval/scenes.h5)
ON_DEVICE = --device "$$DEVICE"
IMAGE_CACHE_OPTION = $${IMAGE_CACHE:+--cache "$$IMAGE_CACHE"}
shards = $(main_shards:%=.work/$1/%.h5)
stamp = .work/$1.stamp

# Import. Shards are named by a key of their content, so a CACHE can lend them.

# $1: role, $2: the folder of its joined files, $3: the variable that names its split
define import_rules
$1_folder := shards/$$($1_key)
$1_scenes := $$($1_shards:%=$$($1_folder)/%.h5)
$1_truth := $$($1_scenes:.h5=.truth.h5)

$$($1_folder)/%.h5 $$($1_folder)/%.truth.h5:
	"$$$$PIPELINES/cached" import-$$($1_key)-$$* $$(addprefix $$($1_folder)/$$*,.h5 .truth.h5) -- \
	"$$$$PIPELINES/step" $$($1_folder)/$$*.h5 scene-import "$$$$DATA" --dataset "$$$$DATASET" --split "$$$$$3" \
		$$$${PROTOCOL:+--protocol "$$$$PROTOCOL"} $$$${CAPTURE:+--capture "$$$$CAPTURE"} \
		$$$${INDEX:+--index "$$$$INDEX"} --shard $$*/$$(words $$($1_shards)) $$(IMPORT_SHARE) \
		--truth $$($1_folder)/$$*.truth.h5 -o $$($1_folder)/$$*.h5

$2scenes.h5: $$($1_scenes) $$(call stamp,$1)
	mkdir -p $$(@D)
	scene-cat --index $$($1_scenes) -o $$@
	"$$$$PIPELINES/prune"

$2truth.h5: $$($1_truth) $2scenes.h5 $$(call stamp,truth)
	box-cat $$(if $$(own_truth),"$$$$TRUTH" --scenes $2scenes.h5,$$($1_truth)) -o $$@
endef

$(eval $(call import_rules,main,,SPLIT))
$(if $(scored),$(eval $(call import_rules,eval,eval/,EVAL_SPLIT)))

SCENES := $(main_folder)/%.h5

# Classes

NOVEL := $(if $(filter none,$(labels)),,labels.h5)
VOCABULARY := $(if $(vocab),vocab.yaml)
WITH_VOCAB := $(VOCABULARY:%=--vocab %)
has_boxes = box-cat $1 $(if $(vocab),--vocab vocab.yaml --truth $2) | tail -n +2 | grep -q '[^,]$$'

vocab.yaml: $(call stamp,vocab)
	llm-hier "$$VOCAB" $${LLM_URL:+--url "$$LLM_URL" --model "$$LLM_MODEL"} $(ALONE) \
		--encoder none -o /dev/null --save $@

classes.h5: vocab.yaml $(call stamp,classes) | $(IMPORTED) $(if $(weights),,$(NOVEL))
	$(run) llm-hier $< $(ALONE) -o $@

# The only truth that discovery and training see.
base.h5: truth.h5 vocab.yaml $(call stamp,base)
ifeq ($(annotation),none)
	echo scene,class,x,y,z,l,w,h,yaw | box-cat - -o $@
else
	box-cat $< --vocab vocab.yaml --truth --only base -o $@
endif

# Discovery. A stage's shards are removed once they are joined, and are not missed while the join is up to date.

.SECONDARY: $(foreach stage,detections lifted proposals named matched regions,$(call shards,$(stage)))
joined = box-cat $1 -o $@ && rm $1

ifdef imported
detections.h5: scenes.h5 vocab.yaml $(call stamp,detections) | $(IMPORTED)
	$(run) ov2d-import $< "$$DETECTIONS" $${INDEX:+--index "$$INDEX"} --vocab vocab.yaml $(ALONE) -o $@
else
$(call shards,detections): .work/detections/%.h5: $(SCENES) vocab.yaml $(call stamp,detections) $(call stamp,main) | $(IMPORTED)
	"$$PIPELINES/cached" detect-$(main_key)-$*-$$(cat vocab.yaml $(call stamp,detections) | sha256sum | cut -c1-16) $@ -- \
	$(run) ov2d-detect $< --partial --vocab vocab.yaml $(IMAGE_CACHE_OPTION) $(ON_DEVICE) $(SHARE) -o $@

detections.h5: scenes.h5 $(call shards,detections)
	ov2d-import --quiet $^ -o $@ && rm $(call shards,detections)
endif

# Typical sizes and the scale of the scores are learnt once, so that all shards use the same.
priors.h5: scenes.h5 detections.h5 base.h5 vocab.yaml $(call stamp,lifted)
	$(run) backproject $(wordlist 1,2,$^) --base base.h5 --vocab vocab.yaml --learn-priors $(ALONE) -o $@

$(call shards,lifted): .work/lifted/%.h5: $(SCENES) detections.h5 priors.h5
	$(run) backproject $(wordlist 1,2,$^) --priors priors.h5 --vocab vocab.yaml --partial $(SHARE) -o $@

lifted.h5: $(call shards,lifted)
	$(call joined,$^)

agnostic.h5: scenes.h5 base.h5 $(call stamp,agnostic) | lifted.h5
	$(run) train3d $< --base base.h5 --agnostic $(ON_DEVICE) $(ALONE) -o $@

ifeq ($(proposals),file)
proposals.h5: scenes.h5 $(call stamp,proposals) | lifted.h5
	$(run) cagnostic3d $< --import "$$PROPOSALS" $(ALONE) -o $@
else
PROPOSER := $(if $(filter scratch,$(proposals)),agnostic.h5)
$(call shards,proposals): .work/proposals/%.h5: $(SCENES) $(PROPOSER) $(call stamp,proposals) $(call stamp,main) | lifted.h5
	$(run) cagnostic3d $< $(if $(PROPOSER),--model $(PROPOSER) $(ON_DEVICE)) $(SHARE) -o $@

proposals.h5: $(call shards,proposals)
	$(call joined,$^)
endif

$(call shards,named): .work/named/%.h5: $(SCENES) proposals.h5 vocab.yaml $(call stamp,named)
	$(run) ov2d-detect $< --partial --name proposals.h5 --vocab vocab.yaml $(IMAGE_CACHE_OPTION) \
		$(ON_DEVICE) $(SHARE) -o $@

named.h5: $(call shards,named)
	$(call joined,$^)

MATCHED := lifted.h5 $(if $(filter 3d,$(method)),named.h5,proposals.h5)
$(call shards,matched): .work/matched/%.h5: $(MATCHED) $(SCENES) base.h5 vocab.yaml $(call stamp,matched)
	$(run) hungarian-match $(MATCHED) --scenes $(word 3,$^) --base base.h5 --vocab vocab.yaml --partial $(SHARE) -o $@

ifeq ($(labels),file)
labels.h5: scenes.h5 vocab.yaml $(call stamp,labels)
	box-cat "$$LABELS" --scenes $< --vocab vocab.yaml -o $@
else
STAGES := detections.h5 lifted.h5 proposals.h5
labels.h5: $(call shards,matched) $(call stamp,labels)
	$(call joined,$(call shards,matched))
endif

# Training and detection

# A fault in the scored split should show before hours of training.
.work/scorable: eval/truth.h5 vocab.yaml
	$(call has_boxes,$<) || { echo "ov3d: EVAL_SPLIT=$$EVAL_SPLIT has no truth for these classes;" \
		"give it with TRUTH=FILE, or run train instead of eval" >&2 && false; }
	touch $@

LESSONS := scenes.h5 base.h5 $(NOVEL) classes.h5 $(call stamp,model) $(call stamp,labels)
CHECKED := $(if $(scored),.work/scorable)
COMPLETE := $(if $(labels),,$(if $(filter default,$(method)),--labels-complete))
train_on = $(run) train3d scenes.h5 --base base.h5 $(1:%=--novel %) $(COMPLETE) --classes classes.h5 $(ON_DEVICE)

# The second round: each fold's labels are revised by a detector that learnt from the other.
FOLDS := 0 1
FOLD_SHARE := $(call share_among,$(FOLDS))

$(FOLDS:%=.work/folds/%.h5): .work/folds/%.h5: $(LESSONS) | $(CHECKED)
	$(call train_on,$(NOVEL)) --hold-out $*/$(words $(FOLDS)) $(FOLD_SHARE) -o $@

$(FOLDS:%=.work/held-out/%.h5): .work/held-out/%.h5: .work/folds/%.h5 $(call stamp,held-out)
	$(run) detect3d $< scenes.h5 --fold $*/$(words $(FOLDS)) $(ON_DEVICE) $(FOLD_SHARE) -o $@

# Lower scores are most of the boxes, and add nothing.
.SECONDARY: $(FOLDS:%=.work/held-out/%.h5)
held-out.h5: $(FOLDS:%=.work/held-out/%.h5)
	box-cat $^ --min-score 0.05 -o $@ && rm $^

revised.h5: labels.h5 held-out.h5 $(call stamp,matched)
	$(run) hungarian-match $(wordlist 1,2,$^) --method second --base base.h5 --vocab vocab.yaml $(ALONE) -o $@

REVISED := $(if $(filter 2,$(rounds)),revised.h5)

# Things of any name. The image cache spares a second look at the frames.
$(call shards,regions): .work/regions/%.h5: $(SCENES) $(call stamp,named) $(call stamp,main) | classes.h5 $(REVISED) proposals.h5
	$(run) ov2d-detect $< --partial --vocab vocab.yaml $(IMAGE_CACHE_OPTION) $(ON_DEVICE) $(SHARE) --regions $@ -o /dev/null

regions.h5: scenes.h5 $(call shards,regions)
	ov2d-import --quiet $^ -o $@ && rm $(call shards,regions)

.work/things.h5: scenes.h5 regions.h5 $(call stamp,lifted)
	$(run) backproject $(wordlist 1,2,$^) --method default $(ALONE) -o $@

things.h5: .work/things.h5 proposals.h5 $(call stamp,matched)
	$(run) hungarian-match $(wordlist 1,2,$^) --method default --scenes scenes.h5 --max-per-frame 20 $(ALONE) -o $@

THINGS := $(if $(filter yes,$(new_names)),things.h5)

# Only these goals train: a page shows the model that is there.
ifneq ($(filter train eval,$(MAKECMDGOALS)),)
TRAINED := model.h5
model.h5: $(LESSONS) $(REVISED) $(THINGS) $(call stamp,final) | $(CHECKED)
	$(call train_on,$(or $(REVISED),$(NOVEL))) $(if $(REVISED),--init .work/folds/0.h5) \
		$(THINGS:%=--things % --regions regions.h5) --log losses.csv --tensorboard tensorboard $(ALONE) -o $@
endif

ifdef weights
predictions.h5: scenes.h5 $(if $(vocab),classes.h5) $(call stamp,predictions)
	$(run) detect3d "$$WEIGHTS" $< $(if $(vocab),--classes classes.h5) $(ON_DEVICE) $(ALONE) -o $@
else ifdef scored
predictions.h5: model.h5 eval/scenes.h5 $(call stamp,predictions)
	$(run) detect3d $< eval/scenes.h5 $(ON_DEVICE) $(ALONE) -o $@
endif

# Goals

# Labels are scored on the classes that discovery is left to find, and on the scenes that it saw.
LABEL_SCORING := --vocab vocab.yaml --only novel --listed-scenes

discover: $(or $(REVISED),labels.h5) truth.h5
	echo "Labels: $$OUT/$<" >&2
	if $(call has_boxes,truth.h5,--only novel); then eval-ap truth.h5 $< $(LABEL_SCORING) $(ALONE); fi

train: model.h5
	echo "Model: $$OUT/model.h5" >&2

eval: predictions.h5 eval/truth.h5 | $(filter discover,$(MAKECMDGOALS))
	eval-ap eval/truth.h5 $< --vocab vocab.yaml $(ALONE)

detect: predictions.h5 truth.h5 $(VOCABULARY)
	echo "Predictions: $$OUT/predictions.h5" >&2
	if $(if $(vocab),$(call has_boxes,truth.h5),false); then eval-ap truth.h5 $< $(WITH_VOCAB) $(ALONE); fi

frames: frames/index.json
	echo "Frames: $$OUT/frames" >&2

# People keep their own results in frames/ too, so only what is exported is replaced.
frames/index.json: scenes.h5 $(VOCABULARY) $(call stamp,frames)
	rm -rf .work/frames frames/{images,depth,index.json}
	mkdir -p frames
	$(run) scene-export $< $(WITH_VOCAB) $(ALONE) -o .work/frames
	mv .work/frames/{images,depth,index.json} frames

SHOWN := $(if $(weights),predictions.h5,$(filter-out detections.h5,$(STAGES)) labels.h5)
SEEN := $(if $(weights),,$(filter detections.h5,$(STAGES)))

view: view.html $(if $(scored)$(was_scored),eval/view.html)
	for page in $^; do echo "Page: $$OUT/$$page"; done >&2

view.html: scenes.h5 $(SHOWN) truth.h5 $(VOCABULARY) settings.yaml
	scene-view $< $(SHOWN) --truth truth.h5 $(SEEN:%=--detections %) $(WITH_VOCAB) $(ALONE) -o $@

eval/view.html: eval/scenes.h5 predictions.h5 eval/truth.h5 settings.yaml
	scene-view $< predictions.h5 --truth eval/truth.h5 $(WITH_VOCAB) $(ALONE) -o $@

report: report.html $(if $(scored)$(was_scored),eval/report.html)
	for page in $^; do [[ ! -e $$page ]] || echo "Report: $$OUT/$$page"; done >&2

LOSSES := $(if $(weights),,$(or $(TRAINED),$(wildcard losses.csv)))

report.html: truth.h5 $(lastword $(SHOWN)) $(VOCABULARY) $(LOSSES) settings.yaml
	if $(call has_boxes,$<,$(if $(weights),,--only novel)); then \
		eval-report $(wordlist 1,2,$^) $(if $(weights),$(WITH_VOCAB),$(LABEL_SCORING)) \
			$(SEEN:%=--scenes scenes.h5 --detections %) $(if $(LOSSES),--log losses.csv) $(ALONE) -o $@; \
	else rm -f $@ && echo "ov3d: no report on $(word 2,$^), since no truth is of its classes; TRUTH=FILE gives some" >&2; fi

eval/report.html: eval/truth.h5 predictions.h5 settings.yaml
	eval-report $(wordlist 1,2,$^) $(WITH_VOCAB) --log losses.csv $(ALONE) -o $@
