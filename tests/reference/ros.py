"""ROS 2 messages, and bags of them written by the rosbags package."""

import struct
import zlib

import lz4.frame
import numpy as np
import rgbd
from rosbags import rosbag2
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation

STORE = get_typestore(Stores.ROS2_HUMBLE)
EPOCH = 1_700_000_000
MCAP_MAGIC = b"\x89MCAP0\r\n"


def make(kind, *fields):
    return STORE.types[kind.replace("/", "/msg/")](*fields)


def nanoseconds(time):
    return EPOCH * 10**9 + round(time * 1e9)


def header(time, frame):
    return make("std_msgs/Header", make("builtin_interfaces/Time", *divmod(nanoseconds(time), 10**9)), frame)


def image(time, frame, pixels, encoding, padding=0):
    rows = np.pad(
        np.ascontiguousarray(pixels).view(np.uint8).reshape(len(pixels), -1), [(0, 0), (0, padding)]
    )
    big_endian = int(pixels.dtype.byteorder == ">")
    fields = *pixels.shape[:2], encoding, big_endian, rows.shape[1], rows.ravel()
    return make("sensor_msgs/Image", header(time, frame), *fields)


def compressed(time, frame, data, form):
    return make("sensor_msgs/CompressedImage", header(time, frame), form, np.frombuffer(data, np.uint8))


def rvl(units):
    """As Wilson describes it in "Fast Lossless Depth Image Compression"."""
    values, numbers, last, at = units.ravel().tolist(), [], 0, 0
    while at < len(values):
        start = next((i for i in range(at, len(values)) if values[i]), len(values))
        end = next((i for i in range(start, len(values)) if not values[i]), len(values))
        numbers += [start - at, end - start]
        for value in values[start:end]:
            numbers.append(2 * (value - last) if value >= last else 2 * (last - value) - 1)
            last = value
        at = end
    nibbles = ""
    for number in numbers:
        digits = f"{number:o}"[::-1]
        nibbles += "".join(f"{int(digit) + 8:x}" for digit in digits[:-1]) + digits[-1]
    words = np.frombuffer(bytes.fromhex(nibbles + "0" * (-len(nibbles) % 8)), ">u4")
    return struct.pack("<2I", *units.shape[::-1]) + words.astype("<u4").tobytes()


def compressed_depth(time, frame, units, encoding, codec):
    """As compressed_depth_image_transport writes it, with its default quantisation."""
    a = 100.0 * 101
    b = 1 - a / 10
    if encoding == "32FC1":
        units = np.where(units, np.round(a * 1000 / np.maximum(units, 1) + b), 0).astype(np.uint16)
    data = struct.pack("<iff", 0, a, b) + (rvl(units) if codec == "rvl" else rgbd.encode(units, "PNG"))
    return compressed(time, frame, data, f"{encoding}; compressedDepth {codec}".strip())


def camera_info(time, frame, camera, d=(0.0,) * 5, model="plumb_bob", rectified=None, roi=(0, 0, 0, 0)):
    p = (rectified or camera).matrix(4)[:3].ravel()
    fields = (
        camera.height,
        camera.width,
        model,
        np.array(d, float),
        camera.matrix().ravel(),
        np.eye(3).ravel(),
        p,
    )
    region = make("sensor_msgs/RegionOfInterest", *roi, False)
    return make("sensor_msgs/CameraInfo", header(time, frame), *fields, 0, 0, region)


def quaternion(pose):
    return make("geometry_msgs/Quaternion", *Rotation.from_matrix(pose[:3, :3]).as_quat())


def tf(time, *links):
    """Each link is a parent, a child and the child's pose in the parent."""

    def stamped(parent, child, pose):
        moved = make("geometry_msgs/Transform", make("geometry_msgs/Vector3", *pose[:3, 3]), quaternion(pose))
        return make("geometry_msgs/TransformStamped", header(time, parent), child, moved)

    return make("tf2_msgs/TFMessage", [stamped(*link) for link in links])


def odometry(time, parent, child, pose):
    place = make("geometry_msgs/Pose", make("geometry_msgs/Point", *pose[:3, 3]), quaternion(pose))
    still = make("geometry_msgs/Twist", *[make("geometry_msgs/Vector3", 0, 0, 0)] * 2)
    return make(
        "nav_msgs/Odometry",
        header(time, parent),
        child,
        make("geometry_msgs/PoseWithCovariance", place, np.zeros(36)),
        make("geometry_msgs/TwistWithCovariance", still, np.zeros(36)),
    )


def write(path, messages, storage="MCAP", compression="NONE", little_endian=True):
    """Each message is a time of recording, a topic and its content. Returns the bag's one file."""
    writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage])
    writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    connections = {}
    with writer:
        for time, topic, message in sorted(messages, key=lambda entry: entry[0]):
            kind = message.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=STORE)
            data = STORE.serialize_cdr(message, kind, little_endian=little_endian)
            writer.write(connections[topic], nanoseconds(time), data)
    return next(file for file in path.iterdir() if file.name != "metadata.yaml")


def records(data):
    while data:
        size = struct.unpack_from("<Q", data, 1)[0]
        yield data[0], data[9 : 9 + size]
        data = data[9 + size :]


def record(opcode, body):
    return struct.pack("<BQ", opcode, len(body)) + body


def rechunk(data, size):
    """An MCAP file in LZ4 chunks of `size` records, with checksums. A size of 0 is no chunks."""
    inner = []
    for opcode, body in records(data[8:-8]):
        if opcode == 15:
            break
        inner += [
            record(*r) for r in (records(body[40:]) if opcode == 6 else [(opcode, body)]) if 3 <= r[0] <= 5
        ]
    if size:
        plain = [b"".join(inner[i : i + size]) for i in range(0, len(inner), size)]
        heads = [struct.pack("<3Q2I3s", 0, 0, len(part), zlib.crc32(part), 3, b"lz4") for part in plain]
        packed = map(lz4.frame.compress, plain)
        inner = [
            record(6, head + struct.pack("<Q", len(part)) + part)
            for head, part in zip(heads, packed, strict=True)
        ]
    ends = record(15, bytes(4)) + record(2, bytes(20))
    return MCAP_MAGIC + record(*next(records(data[8:]))) + b"".join(inner) + ends + MCAP_MAGIC
