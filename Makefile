# Builds the tools into build/bin; pipelines/ holds the targets that run them.
VERSION := 0.3.0
# Not from the environment: `make clean` removes the one, and pip writes in the other.
BUILD := build
VENV := $(or $(OV3D_VENV),.venv)
PKG_CONFIG ?= pkg-config

.DELETE_ON_ERROR:
.SECONDARY:
.SUFFIXES:
.DEFAULT_GOAL := all
MAKEFLAGS += --no-builtin-rules --no-print-directory

PACKAGES := glib-2.0 hdf5 yaml-0.1 jansson yajl libcurl libturbojpeg libjpeg libpng libdeflate libxxhash \
	sqlite3 libzstd liblz4
TOOL_NAMES := $(sort $(basename $(notdir $(wildcard tools/*.c))))

# Not every distribution gives these two a pkg-config file.
UNLISTED = $(shell for name in hdf5 libdeflate; do $(PKG_CONFIG) --exists $$name || echo $$name; done)
LISTED = $(filter-out $(UNLISTED),$(PACKAGES)) $(OPTIONAL_PACKAGES)
# Asked for once, and only by a rule that compiles: `make setup` comes before the libraries exist.
PACKAGE_CFLAGS = $(eval PACKAGE_CFLAGS := $(patsubst -I%,-isystem %,\
	$(shell $(PKG_CONFIG) --cflags $(LISTED))))$(PACKAGE_CFLAGS)
PACKAGE_LIBS = $(eval PACKAGE_LIBS := $(shell $(PKG_CONFIG) --libs $(LISTED)) \
	$(addprefix -l,$(UNLISTED:lib%=%)))$(PACKAGE_LIBS)

CFLAGS ?= -O3 -g1
WARNINGS := -Wall -Wextra -Wconversion $(if $(WERROR),-Werror)
# RHEL 9 has GLib 2.68: anything newer is a warning.
GLIB_VERSION := -DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_68 -DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_68
OV_CPPFLAGS = -Ilib -D_GNU_SOURCE $(GLIB_VERSION) $(PACKAGE_CFLAGS) $(CPPFLAGS)
OV_CFLAGS = -std=c17 -fopenmp -fPIC -fno-semantic-interposition -fno-math-errno -fno-trapping-math $(CFLAGS)
OV_LIBS = -Wl,--as-needed $(LDFLAGS) $(PACKAGE_LIBS) -ldl -lm
IDENTITY := -DOV_VERSION='"$(VERSION)"' -DOV_TOOLS='"$(TOOL_NAMES)"'

LIB_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(sort $(shell find lib -name '*.c')))
LIB := $(BUILD)/lib/libov3d.a
TOOLS := $(TOOL_NAMES:%=$(BUILD)/bin/%)
SHARE := $(BUILD)/share/ov3d/data

.PHONY: all clean
all: $(TOOLS)

# Parts with build steps of their own add to `all` and LIB_OBJECTS.
include $(wildcard cuda/cuda.mk mpi/mpi.mk lib/*/*.mk lib/stages/*/*.mk)

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	@echo "cc $<"
	@$(CC) $(OV_CPPFLAGS) $(OV_CFLAGS) $(WARNINGS) -MMD -MP -c $< -o $@

$(BUILD)/obj/lib/base/identity.o: OV_CPPFLAGS += $(IDENTITY)
$(BUILD)/obj/lib/base/identity.o: Makefile tools

$(LIB): $(LIB_OBJECTS)
	@mkdir -p $(@D)
	@rm -f $@ && $(AR) qcsD $@ $^

$(BUILD)/bin/%: $(BUILD)/obj/tools/%.o $(LIB) | $(SHARE)
	@mkdir -p $(@D)
	@$(CC) $(OV_CFLAGS) $^ $(OV_LIBS) -o $@

# Tools find shipped data at ../share/ov3d/data from themselves, built or installed.
$(SHARE):
	@mkdir -p $(@D)
	@ln -sfnr data $@

clean:
	rm -rf $(BUILD)

include tests/tests.mk tests/sanitize.mk $(wildcard pipelines/targets.mk packages/dist.mk packages/install.mk)
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
