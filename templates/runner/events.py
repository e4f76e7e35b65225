"""Finds the new values in TensorBoard's event files and in W&B's own log, for `files.sh`.

It needs only Python 3.7 and no package. Both formats are checksummed records of protocol buffers, so a record that is
half written is left for the next call.
"""

from __future__ import annotations

import json
import os
import struct
import sys
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO

BLOCK = 32768
SKIPPED_FOLDERS = ("site-packages", "node_modules", "__pycache__")


def varint(data: bytes, at: int) -> tuple[int, int]:
    number = shift = 0
    while True:
        number, shift, at = number | (data[at] & 127) << shift, shift + 7, at + 1
        if data[at - 1] < 128:
            return number - (number >> 63 << 64), at


def fields(data: bytes) -> dict[int, list[Any]]:
    """Returns the values of each field of a message, as numbers or as bytes."""
    found: dict[int, list[Any]] = {}
    at = 0
    while at < len(data):
        key, at = varint(data, at)
        size = {1: 8, 5: 4}.get(key & 7, 0)
        if not size:
            size, at = varint(data, at)
        found.setdefault(key >> 3, []).append(data[at : at + size] if key & 7 else size)
        at += size if key & 7 else 0
    return found


def crc_step(crc: int) -> int:
    for _ in range(8):
        crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return crc


CRC_TABLE = [crc_step(byte) for byte in range(256)]


def masked_crc(data: bytes) -> bytes:
    crc = 0xFFFFFFFF
    for byte in data:
        crc = CRC_TABLE[(crc ^ byte) & 255] ^ crc >> 8
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def tensorboard_records(file: BinaryIO) -> Iterator[bytes]:
    while True:
        head = file.read(12)
        if head[8:] != masked_crc(head[:8]):
            return
        size = struct.unpack("<Q", head[:8])[0]
        data, crc = file.read(size), file.read(4)
        # Images would take long to check.
        if len(crc) < 4 or (size < 4096 and crc != masked_crc(data)):
            return
        yield data


def wandb_records(file: BinaryIO) -> Iterator[bytes]:
    """After a header of seven bytes, this is the log format of LevelDB, in which a record may span blocks."""
    file.seek(max(file.tell(), 7))
    record = b""
    while True:
        room = BLOCK - file.tell() % BLOCK
        head = file.read(7 + room if room < 7 else 7)[room if room < 7 else 0 :]
        if len(head) < 7:
            return
        crc, size, kind = struct.unpack("<IHB", head)
        data = file.read(size)
        if zlib.crc32(head[6:] + data) != crc:
            return
        record += data
        if kind in (1, 4):
            yield record
            record = b""


def single(data: bytes) -> float:
    """Returns the number with the fewest digits that stands for this 32-bit float, as 0.1 does for 0.10000000149."""
    exact: float = struct.unpack("<f", data)[0]
    shorter = (float(f"{exact:.{digits}g}") for digits in range(1, 10) if abs(exact) < 3e38)
    return next((number for number in shorter if struct.pack("<f", number) == data), exact)


def scalar(value: dict[int, list[Any]]) -> float | None:
    if 2 in value:
        return single(value[2][0])
    tensor = fields(value.get(8, [b""])[0])
    kind = tensor.get(1, [0])[0]
    data = b"".join(tensor.get(4) or tensor.get(5) or tensor.get(6) or [])
    if (kind, len(data)) == (1, 4):
        return single(data)
    layout = {(2, 8): "<d", (3, 4): "<i", (9, 8): "<q"}.get((kind, len(data)))
    return struct.unpack(layout, data)[0] if layout else None


def tensorboard_row(record: bytes, folder: str) -> dict[str, Any]:
    """Keras writes one tag in two folders, so a value also goes by its folder's name and its tag."""
    event = fields(record)
    row = {"_step": event.get(2, [0])[0]}
    for value in map(fields, fields(event.get(5, [b""])[0]).get(1, [])):
        tag = value.get(1, [b""])[0].decode(errors="replace")
        row[tag] = row[os.path.basename(folder) + "/" + tag] = scalar(value)
    return row


def flattened(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    yield name, value
    for key, inner in value.items() if isinstance(value, dict) else ():
        yield from flattened(name + "." + key, inner)


def wandb_row(message: bytes) -> dict[str, Any]:
    row: dict[str, Any] = {}
    parts = fields(message)
    for item in map(fields, parts.get(1, [])):
        name = b".".join(item.get(2) or item.get(1, [])).decode(errors="replace")
        row.update(flattened(name, json.loads(item.get(16, [b"null"])[0])))
    return row


def number(value: Any) -> str | None:
    if value in ("NaN", "Infinity", "-Infinity"):
        value = float(value)
    return repr(value) if isinstance(value, (int, float)) and not isinstance(value, bool) else None


def files(folders: list[str]) -> dict[str, str]:
    """Returns the kind of each file, by its path, the oldest first."""
    found = {}
    for top in folders:
        for folder, inner, names in os.walk(os.path.realpath(top)):
            inner[:] = [name for name in inner if name[0] != "." and name not in SKIPPED_FOLDERS]
            for name in names:
                if "tfevents" in name or name.endswith(".wandb"):
                    found[os.path.join(folder, name)] = "tensorboard" if "tfevents" in name else "wandb"
    paths = [path for path in found if os.path.isfile(path) and not os.path.islink(path)]
    return {path: found[path] for path in sorted(paths, key=os.path.getmtime)}


def order(text: str) -> None:
    os.write(6, ("\x1f" + os.environ["sweep_marker"] + text + "\n").encode())


def read(path: str, kind: str, wanted: list[list[str]], known: dict[str, Any]) -> None:
    folder = os.path.dirname(path)
    with open(path, "rb") as file:
        file.seek(known["offsets"].get(path, 0))
        for record in tensorboard_records(file) if kind == "tensorboard" else wandb_records(file):
            if kind == "tensorboard":
                row, summary = tensorboard_row(record, folder), {}
            else:
                parts = fields(record)
                row, summary = wandb_row(parts.get(2, [b""])[0]), wandb_row(parts.get(3, [b""])[0])
            names = (name for name in row if name[:1] != "_" and number(row[name]) and len(known["names"]) < 40)
            known["names"].update((name, 1) for name in names)
            for _, field, name, step_name in wanted:
                value, step = number(row.get(name)), number(row.get(step_name or "_step"))
                if value:
                    order(f"value {field} {value}" + (f" {step} {step_name or 'step'}" if step else ""))
                    known["folders"].setdefault(field, {})[folder] = name
                if number(summary.get(name)):
                    known["summary"][field] = number(summary[name])
            known["offsets"][path] = file.tell()


def main() -> None:
    wanted, mode, folders = json.loads(sys.argv[1]), sys.argv[2], sys.argv[3:]
    known = json.loads(sys.stdin.read().strip() or '{"offsets": {}, "folders": {}, "summary": {}, "names": {}}')
    for path, kind in files(folders).items():
        own = [metric for metric in wanted if metric[0] == kind]
        if mode == "before":
            known["offsets"][path] = os.path.getsize(path)
        elif own:
            read(path, kind, own, known)
    if mode in ("failed", "succeeded"):
        for field, value in known["summary"].items():
            if field not in known["folders"]:
                order(f"value {field} {value}")
        own_folder = os.path.realpath(folders[0]) + "/"
        for names in known["folders"].values():
            if not all((folder + "/").startswith(own_folder) for folder in names):
                order("outside")
            if len(names) > 1:
                folder, name = names.popitem()
                os.write(6, os.fsencode(f"sweep: `{name}` is in several folders, such as {folder}\n"))
                order("doubt")
    for kind, field, name, _ in wanted if mode == "succeeded" else ():
        if field not in known["folders"] and field not in known["summary"]:
            others = "they have " + ", ".join(known["names"]) if known["names"] else "the run's folders have none"
            os.write(6, os.fsencode(f"sweep: `{name}` is in no file of {kind}; {others}\n"))
    print(json.dumps(known))


main()
