#include "nn/cpu/ops.h"

void OV_BUILD_NAME(fill)(OvDevice *table)
{
    table->each = cpu_each;
    table->sum = cpu_sum;
    table->product = cpu_product;
    table->conv = cpu_conv;
    table->conv_input_gradient = cpu_conv_input_gradient;
    table->conv_weight_gradient = cpu_conv_weight_gradient;
    table->norm = cpu_norm;
    table->norm_backward = cpu_norm_backward;
    table->attention = cpu_attention;
    table->attention_backward = cpu_attention_backward;
    table->gather = cpu_gather;
    table->sample = cpu_sample;
    table->sample_backward = cpu_sample_backward;
    table->adamw = cpu_adamw;
    table->pack = cpu_pack;
    table->pack_conv = cpu_pack_conv;
}
