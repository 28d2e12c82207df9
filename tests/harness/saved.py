"""Reading and forging the file of a saved history, by doc/recording-format.md."""

import ctypes
import struct
import zlib

from harness.tracectl import manifest, rewrite_manifest

CHUNK = 1 << 20
HEADER = b"TSREPLAY" + struct.pack("<Q", 1)


def run_zstd(function, data, *level):
    call = getattr(ctypes.CDLL("libzstd.so.1"), function)
    call.restype = ctypes.c_ssize_t
    out = ctypes.create_string_buffer(2 * CHUNK)
    size = call(out, ctypes.c_size_t(len(out)), bytes(data), ctypes.c_size_t(len(data)), *level)
    assert size >= 0
    return out.raw[:size]


def unpack(file):
    """The stream's bytes, and the offset of its head."""
    assert file.startswith(HEADER)
    size, head = struct.unpack("<2Q", file[-16:])
    count = -(-size // CHUNK)
    ends = struct.unpack(f"<{count}Q", file[-16 - 8 * count:-16])
    return bytearray(b"".join(run_zstd("ZSTD_decompress", file[start:end])
                              for start, end in zip((len(HEADER), *ends), ends))), head


def pack(stream, head):
    file, ends = HEADER, []
    for start in range(0, len(stream), CHUNK):
        file += run_zstd("ZSTD_compress", stream[start:start + CHUNK], 1)
        ends.append(len(file))
    return file + struct.pack(f"<{len(ends) + 2}Q", *ends, len(stream), head)


def file_of(folder):
    [path] = folder.glob("replays/*")
    return path


def replace_file(folder, path, data):
    """With the description brought into line, as a forger would."""
    description = manifest(folder)
    path.write_bytes(data)
    entry = next(each for each in description["files"] if folder / each["name"] == path)
    entry.update(size=len(data), crc32=zlib.crc32(data))
    rewrite_manifest(folder, description)


def forge(folder, change):
    """`change` edits the stream in place."""
    stream, head = unpack(file_of(folder).read_bytes())
    change(stream)
    replace_file(folder, file_of(folder), pack(stream, head))
