# `make install`, `make uninstall` and `make deb`.
PREFIX ?= /usr/local
# The pages come from running the tools, so a cross build needs MAN_PAGES= .
MAN_PAGES ?= $(patsubst %,$(BUILD)/share/man/man1/%.1,ov3d $(TOOL_NAMES))
INSTALLED := $(TOOLS) $(CUDA_MODULE) $(MPI_MODULE) $(MAN_PAGES)
DEB = $(BUILD)/ov3d_$(VERSION)_$(shell dpkg --print-architecture).deb

.PHONY: man install uninstall deb
man: $(MAN_PAGES)

$(BUILD)/share/man/man1/%.1: $(BUILD)/bin/% packages/manual
	@mkdir -p $(@D)
	@packages/manual $< >$@

$(BUILD)/share/man/man1/ov3d.1: pipelines/usage.txt $(BUILD)/bin/scene-import

# Through the environment, so that spaces and quotes stay text. Make leaves a leading ~ as it is.
install uninstall: export OV3D_PREFIX = $(DESTDIR)$(if $(filter ~%,$(firstword $(PREFIX))),$(patsubst ~%,$(HOME)%,$(PREFIX)),$(PREFIX))

install: all $(INSTALLED)
	@packages/stage "$$OV3D_PREFIX" $(BUILD) $(INSTALLED)
	@echo "Installed: $$OV3D_PREFIX/bin/ov3d"

uninstall:
	@cd "$$OV3D_PREFIX" && rm -rf share/ov3d share/doc/ov3d lib/ov3d-cuda.so lib/ov3d-mpi.so $(foreach name,\
		ov3d $(TOOL_NAMES),bin/$(name) share/man/man1/$(name).1 share/bash-completion/completions/$(name))

deb: all $(INSTALLED)
	@rm -rf $(BUILD)/deb
	@packages/stage $(BUILD)/deb/usr $(BUILD) $(INSTALLED)
	@packages/deb $(BUILD)/deb $(VERSION) $(DEB)
	@echo $(DEB)
