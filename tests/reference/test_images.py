"""Decoders and encoders against Pillow and zlib."""

import ctypes
import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image
from rgbd import encode

PNG, SUN, ZLIB = range(3)


class OvImage(ctypes.Structure):
    _fields_ = [("width", ctypes.c_int), ("height", ctypes.c_int), ("rgb", ctypes.c_void_p)]


@pytest.fixture(scope="module")
def images(lib):
    for name in [
        "g_bytes_new",
        "g_bytes_get_data",
        "ov_depth_encode",
        "ov_image_encode_png",
        "ov_image_encode_jpeg",
    ]:
        getattr(lib, name).restype = ctypes.c_void_p
    lib.ov_image_decode_reduced.restype = ctypes.POINTER(OvImage)
    return lib


def wrap(lib, data):
    return ctypes.c_void_p(lib.g_bytes_new(data, ctypes.c_size_t(len(data))))


def unwrap(lib, pointer):
    size = ctypes.c_size_t()
    return ctypes.string_at(lib.g_bytes_get_data(ctypes.c_void_p(pointer), ctypes.byref(size)), size.value)


def decode_depth(lib, data, shape, codec=PNG):
    units = np.zeros(shape, np.uint16)
    return (
        units if lib.ov_depth_decode(units.ctypes, shape[1], shape[0], codec, wrap(lib, data), None) else None
    )


def decode_color(lib, data, least=(9999, 9999)):
    image = lib.ov_image_decode_reduced(wrap(lib, data), *least, None)
    if not image:
        return None
    width, height = image[0].width, image[0].height
    return np.frombuffer(ctypes.string_at(image[0].rgb, width * height * 3), np.uint8).reshape(
        height, width, 3
    )


def png_of(rows, width):
    stream = zlib.compress(rows.tobytes())
    header = struct.pack(">IIBBBBB", width, len(rows), 16, 0, 0, 0, 0)
    chunks = [b"IHDR" + header, b"tEXta\0b", b"IDAT" + stream[:5], b"IDAT" + stream[5:], b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )


@pytest.mark.parametrize("shape", [(1, 1), (3, 7), (8, 8), (9, 17), (41, 63), (70, 130)])
@pytest.mark.parametrize("spread", [3, 256])
def test_every_mix_of_png_filters(images, shape, spread):
    random = np.random.default_rng(spread)
    rows = random.integers(0, spread, (shape[0], 2 * shape[1] + 1), np.uint8)
    rows[:, 0] = random.integers(0, 5, shape[0])
    data = png_of(rows, shape[1])
    assert np.array_equal(decode_depth(images, data, shape), Image.open(io.BytesIO(data)))


def test_depth_codecs_both_ways(images):
    units = np.random.default_rng(0).integers(0, 65536, (19, 23), np.uint16)
    rotated = units << 3 | units >> 13
    for codec, stored in [(PNG, units), (SUN, rotated), (ZLIB, units)]:
        theirs = zlib.compress(stored.tobytes()) if codec == ZLIB else encode(stored, "PNG")
        assert np.array_equal(decode_depth(images, theirs, units.shape, codec), units)
        ours = unwrap(images, images.ov_depth_encode(units.ctypes, 23, 19, codec))
        read = zlib.decompress(ours) if codec == ZLIB else np.array(Image.open(io.BytesIO(ours))).tobytes()
        assert read == stored.tobytes()
        assert decode_depth(images, theirs, (19, 22), codec) is None
        assert all(
            decode_depth(images, theirs[:n], units.shape, codec) is None for n in range(0, len(theirs), 7)
        )


def test_colour_both_ways(images):
    v, u = np.mgrid[:50, :70]
    pixels = np.stack([3 * u, 4 * v, u + v], -1).astype(np.uint8)
    for kind in ("JPEG", "PNG"):
        data = encode(pixels, kind)
        assert np.abs(decode_color(images, data) - np.array(Image.open(io.BytesIO(data)), int)).max() <= 2
        assert decode_color(images, data[:-40]) is None
    assert decode_color(images, encode(pixels, "JPEG"), (17, 12)).shape == (13, 18, 3)
    assert decode_color(images, encode(pixels, "JPEG"), (18, 12)).shape == (25, 35, 3)
    image = ctypes.byref(OvImage(70, 50, pixels.ctypes.data))
    assert np.array_equal(Image.open(io.BytesIO(unwrap(images, images.ov_image_encode_png(image)))), pixels)
    jpeg = Image.open(io.BytesIO(unwrap(images, images.ov_image_encode_jpeg(image, 95))))
    assert np.abs(np.array(jpeg, int) - pixels).mean() < 2


def test_alpha_is_dropped(images):
    rgba = np.random.default_rng(0).integers(0, 256, (9, 7, 4), np.uint8)
    rgba[:4, :, 3] = 0
    assert np.array_equal(decode_color(images, encode(rgba, "PNG")), rgba[..., :3])


def test_a_huge_size_is_refused_unread(images):
    assert decode_color(images, png_of(np.zeros((1, 3), np.uint8), 2**30)) is None
