PACKAGES += liblzf

# OpenEXR has had a C library since 3.1. With an older one, as on Ubuntu 22.04, EXR files are refused. It is looked
# for only when a rule compiles, which may be after `make setup` has installed it.
OPTIONAL_PACKAGES = $(shell $(PKG_CONFIG) --exists 'OpenEXR >= 3.1' && echo OpenEXR)
$(BUILD)/obj/lib/formats/exr.o tidy: OV_CPPFLAGS += $(if $(OPTIONAL_PACKAGES),-DOV_HAVE_OPENEXR)
