# settings.yaml: the variables and the tools' options of the last run that succeeded.

# A server's address may hold a key. The others change no result.
recorded := $(filter-out OUT DEVICE LAUNCH LLM_URL TABLE SEEDS,$(VARIABLES))
variable_lines = $(foreach name,$(recorded),$(if $(value OV3D_$(name)),$(call quote,  $(name): '$(subst ','',$(value OV3D_$(name)))')))
# This also checks every section of CONFIG, whichever stages run.
tool_lines := $(foreach tool,$(sort $(configured)),$(call ask,$(tool) $(configs) --show-config | sed "/^  *url:/d; s/'/'\\\\''/g; s/.*/'&'/"))
unknown := $(filter-out $(stages) $(own_targets),$(patsubst %:',%,$(filter %.h5:' %.html:' %.yaml:' %.json:',$(tool_lines))))
$(if $(unknown),$(error $(CONFIG): expected the target of a stage, found '$(firstword $(unknown))'))

# It is written last, so that a run that is refused or fails leaves it as it was. The first run writes it early, so
# that its results can be viewed even then.
.PHONY: settings.yaml
settings.yaml: | $(if $(call exists,settings.yaml),$(filter-out settings.yaml,$(MAKECMDGOALS)),scenes.h5)
	$(call step,printf '%s\n' '# The settings of the last run. As CONFIG$(comma) this file repeats it.' variables: \
		$(variable_lines) $(tool_lines) >$@ && rm -f .work/variables,--quiet)

$(if $(call exists,settings.yaml)$(filter-out 0,$(words $(findstring n,$(OV3D_OPTIONS)) $(question))),,truth.h5: | settings.yaml)

.DEFAULT:
	$(if $(filter $@,$(MAKECMDGOALS)),$(error expected a target or VARIABLE=VALUE, found '$@' (see --help)))
	$(error $(OUT)/$@: no such file, and no rule makes it)
