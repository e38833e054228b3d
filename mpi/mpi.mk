# The MPI module, built wherever mpicc is found. `make MPICC=` leaves it out.
MPICC ?= $(shell command -v mpicc)
MPI_MODULE := $(if $(MPICC),$(BUILD)/lib/ov3d-mpi.so)

all: $(MPI_MODULE)

$(BUILD)/lib/ov3d-mpi.so: mpi/module.c lib/stages/train/mpi_module.h
	@mkdir -p $(@D)
	@echo "mpicc $<"
	@$(MPICC) -std=c17 -Ilib -D_GNU_SOURCE $(CFLAGS) $(WARNINGS) -fPIC -shared $< $(LDFLAGS) -o $@
