PACKAGES += liblzf

# OpenEXR has had a C library since 3.1. With an older one, as on Ubuntu 22.04, EXR files are refused.
ifeq ($(shell $(PKG_CONFIG) --exists 'OpenEXR >= 3.1' 2>/dev/null && echo found),found)
PACKAGES += OpenEXR
$(BUILD)/obj/lib/formats/exr.o: OV_CPPFLAGS += -DOV_HAVE_OPENEXR
tidy: OV_CPPFLAGS += -DOV_HAVE_OPENEXR
endif
