#!/usr/bin/env bats
load common

@test "gpu-check without a GPU says why in a line" {
    CUDA_VISIBLE_DEVICES='' refuses '--device cuda: (no usable GPU|this build has no CUDA module)' gpu-check
}

@test "gpu-check runs every case and both presets, here on the CPU's bfloat16" {
    run -0 gpu-check --device cpu --precision bfloat16
    [[ $output =~ ok\ +sparse,\ gradients && $output =~ ok\ +uni3detr,\ gradients ]]
    [[ ${lines[-1]} =~ ^[0-9]{2,}\ passed,\ 0\ failed$ ]]
}

@test "the GPU agrees with the CPU" {
    nvidia-smi -L >/dev/null 2>&1 || skip "no GPU"
    [ -e "$OV3D_BUILD/lib/ov3d-cuda.so" ] || skip "no CUDA module"
    gpu-check
}

@test "a bundle runs where it is moved, on its own libraries, and holds none of NVIDIA's" {
    mapfile -t files < <(ls "$OV3D_BUILD"/bin/{gpu-check,ov3d-step,scene-import,llm-hier} "$OV3D_BUILD"/lib/ov3d-cuda.so 2>/dev/null)
    (cd "$ROOT" && packages/bundle "$BATS_TEST_TMPDIR/first" "$OV3D_BUILD" "${files[@]}")
    mv first "moved here"

    outside=$(ldd "moved here"/bin/{scene-import,llm-hier} | grep '=>' | grep -v 'moved here' | grep -vE 'lib(c|m|mvec|dl|rt|pthread|resolv)\.so|ld-linux' || true)
    [ -z "$outside" ]
    [ -z "$(find "moved here" -name 'libcu[bd]*' -o -name 'libnccl*')" ]

    echo chair >names.txt
    "moved here/bin/llm-hier" names.txt --encoder none --device cpu --save full.yaml -o classes.h5
    grep -q 'size:' full.yaml # from the shipped table
    "moved here/bin/ov3d" --version
    CUDA_VISIBLE_DEVICES='' refuses '--device cuda: ' "moved here/bin/gpu-bench"
}
