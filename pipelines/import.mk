# Scans, ground truth and classes.

$(call stage,rooms):
	$(call run,$(scene-synth) -o $@)

# $(call import,TARGET,SPLIT)
import = scene-import$(call options,scene-import,$1) $(call quote,$(DATA)) --dataset $(DATASET) --split $(call quote,$2)$(if \
	$(PROTOCOL), --protocol $(PROTOCOL))$(if $(CAPTURE), --capture $(call quote,$(CAPTURE)))$(if $(INDEX), --index $(call quote,$(INDEX)))

# A listing is a digest of the files that an import reads, then the names of its scans. Each is asked for once.
list_scans = $(call ask,$(import) --digest | tr ' \t%' _)
listing = $(eval listing := $$(call list_scans,scenes.h5,$$(SPLIT)))$(listing)
eval_listing = $(eval eval_listing := $$(call list_scans,eval/scenes.h5,$$(EVAL_SPLIT)))$(eval_listing)

# The number of shards does not depend on -j, so that a run goes on from its finished shards with any.
scans_per_shard := $(if $(filter scannet,$(DATASET)),4,$(if $(filter sunrgbd,$(DATASET)),200,16))
count_shards = $(if $(ROOMS)$(bare),1,$(shell echo $$((($(words $($1)) - 2) / $(scans_per_shard) + 1))))
SHARDS = $(eval SHARDS := $$(call count_shards,listing))$(SHARDS)

# $(call import_scenes,SPLIT,SHARDS): the target is an index of the files in its folder.
import_scenes = $(call in_parts,$2,\
	$(call import,$@,$1) --shard {}/$2 --truth $(parts)/{}.truth.h5 -o $(parts)/{}.h5,\
	mv $(parts) $(folder) && scene-cat --index $(call numbered,$(folder)/%g.h5,$2) -o $@)

scenes.h5 eval/scenes.h5: private cached := yes
scenes.h5: private folder := shards
scenes.h5: private digest = $(if $(ROOMS),,$(firstword $(listing)))
$(call stage,scenes.h5): $(ROOMS) | $(VOCABULARY)
	$(call import_scenes,$(SPLIT),$(SHARDS))

# ScanNet's rescans of one room count as the same.
rooms_in = $(foreach scan,$(wordlist 2,$(words $1),$1),$(if $(filter scene%,$(scan)),$(subst $() ,_,$(room_of)),$(scan)))
room_of = $(if $(filter scannet synthetic,$(DATASET)),$(firstword $(subst _, ,$(scan))),$(scan))
overlap = $(if $(filter rooms,$(due)),,$(firstword $(filter $(call rooms_in,$(listing)),$(call rooms_in,$(eval_listing)))))

eval/scenes.h5: private folder := eval/shards
eval/scenes.h5: private digest = $(if $(ROOMS),,$(firstword $(eval_listing)))
$(call stage,eval/scenes.h5): $(ROOMS) | $(VOCABULARY)
	$(if $(overlap),$(error SPLIT=$(SPLIT) and EVAL_SPLIT=$(EVAL_SPLIT) overlap: both hold $(overlap)))
	$(call import_scenes,$(EVAL_SPLIT),$(call count_shards,eval_listing))

join_truth = box-cat $(if $(TRUTH),$(call quote,$(TRUTH)) --scenes $<,$$(ls -v $(<:scenes.h5=shards)/*.truth.h5)) -o $@

$(call stage,truth.h5): scenes.h5
	$(call run,$(join_truth))

$(call stage,eval/truth.h5): eval/scenes.h5
	$(call run,$(join_truth))

# The only ground truth that discovery and training see.
$(call stage,base.h5): truth.h5 vocab.yaml
ifeq ($(ANNOTATION),none)
	$(call run,echo 'scene$(comma)class$(comma)x$(comma)y$(comma)z$(comma)l$(comma)w$(comma)h$(comma)yaw' | box-cat - -o $@)
else
	$(call run,box-cat truth.h5 --vocab vocab.yaml --truth --only base -o $@)
endif

# CLASSES as a YAML list, each name in quotes.
class_list = $(shell sed -E 's/[,;]| \.( |$$)/\n/g' <<<"$$OV3D_CLASSES" | sed -E "s/^\s+|\s+$$//g; /^$$/d; s/'/''/g; s/.*/'&',/")
names = $(if $(CLASSES),echo $(call quote,[$(class_list)]) | $(llm-hier) -,$(llm-hier) $(call quote,$(VOCAB)))
# A server's address may hold a key, so it stays in the environment. The record has a checksum of the rest of it.
server = $(if $(LLM_URL), --url "$$OV3D_LLM_URL" --model $(call quote,$(LLM_MODEL)))
server_sum = $(if $(LLM_URL), && : server $(firstword $(shell sed -E 's,//.*@,//,; s,\?.*,,' <<<"$$OV3D_LLM_URL" | cksum)))

vocab.yaml: private ignored := encoder template
$(call stage,vocab.yaml): $(if $(call is_path,$(VOCAB))$(CLASSES),,$(ROOMS))
	$(call run,$(names)$(server) --encoder none -o /dev/null --save $@$(server_sum))

classes.h5: private ignored := url model regenerate
$(call stage,classes.h5): vocab.yaml
	$(call launch,$(llm-hier) vocab.yaml -o $@)

# For other people's models. People keep their results in frames/ too, so only what is exported is replaced.
exported := .work/.ov3d-partial-frames
frames/index.json: private folder := frames/images
frames/index.json: private by_products := frames/depth
CATEGORIES := $(if $(UNLISTED),,$(VOCABULARY))
$(call page,frames/index.json): scenes.h5 $(CATEGORIES)
	$(call run,$(scene-export) scenes.h5 $(CATEGORIES:%=--vocab %) -o $(exported) && mv $(exported)/* frames && rmdir $(exported))

.PHONY: frames
frames: frames/index.json
	$(call tell,Frames: $(OUT)/frames)
