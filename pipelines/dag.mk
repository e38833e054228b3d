# The whole DAG. The ov3d command runs it inside OUT. Stages run one after another, and -j runs a stage's shards
# side by side.
#
#     $(call stage,TARGET): INPUTS        a rule, unless the user's RULES has one for TARGET
#         $(call run,COMMAND)             runs COMMAND if it, an input, or a file that it names has changed
#         $(call launch,COMMAND)          the same, as a job of LAUNCH
#         $(call sharded,COMMAND)         the same, as a job for each shard of the scenes; it adds -o TARGET
#
# $(TOOL) is that tool with the options that the presets and CONFIG give the rule's target.
here := $(subst $() ,\ ,$(value OV3D_PIPELINES))
include $(here)/step.mk $(here)/variables.mk
include $(here)/import.mk $(here)/discover.mk $(here)/train.mk $(here)/pages.mk $(here)/settings.mk
