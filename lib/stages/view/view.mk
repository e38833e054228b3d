# The pages carry their scripts and three.js inside them, so those are built into the tools.
THREE_DIR ?= $(firstword $(wildcard $(CONDA_PREFIX:%=%/share/threejs)) /usr/share/javascript/three)
PACKAGES += cairo

$(BUILD)/obj/lib/stages/view/html.o: OV_CPPFLAGS += -Wa,-Ilib/stages/view/web,-I$(THREE_DIR),-I$(THREE_DIR)/build
$(BUILD)/obj/lib/stages/view/html.o: $(wildcard lib/stages/view/web/* $(THREE_DIR)/three.min.js)
