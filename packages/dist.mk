# `make dist`: a tarball that runs wherever it is unpacked, on a Linux whose C library is no older than this one.
DIST_NAME := ov3d-$(VERSION)-$(shell uname -m)
DIST := $(BUILD)/dist/$(DIST_NAME)
DIST_DRIVERS := $(BUILD)/tests/train_step

.PHONY: dist
dist: all $(DIST_DRIVERS)
	@packages/bundle $(DIST) $(BUILD) $(TOOLS) $(DIST_DRIVERS) $(CUDA_MODULE)
	@tar -C $(BUILD)/dist --owner=0 --group=0 -czf $(DIST).tar.gz $(DIST_NAME)
	@echo $(DIST).tar.gz
