"""A second reader of .deed files, written from docs/evidence-format.md and sharing no code with deed.

Usage: second_reader.py FILE PUBLIC_KEY
Prints the header, each record and the outcome as JSON Lines. A refusal is {"outcome": ..} and status 1.
"""

import base64
import errno
import hashlib
import io
import ipaddress
import json
import struct
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import zstandard
from blake3 import blake3
from google.protobuf.json_format import Parse
from in_toto_attestation.v1.statement import Statement
from in_toto_attestation.v1.statement_pb2 import Statement as StatementMessage
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import UnverifiedSignatureError, VerificationError
from securesystemslib.signer import Signature, SSlibKey

Object = dict[str, Any]
Frame = tuple[int, bytes, Object]
Fields = list[tuple[str, Callable[[], Any]]]

MIB = 1 << 20
SSH_PREFIX = b"\0\0\0\x0bssh-ed25519\0\0\0\x20"
KINDS = (
    "fork exec exit open read write list create truncate unlink rename link symlink mkdir rmdir chmod chown xattr "
    "connect bind listen accept send request signal ptrace privilege mount output gap secret"
)


class Refusal(Exception):
    """The file is neither intact nor incomplete. The argument is the outcome."""


def require(holds: bool, otherwise: str = "malformed") -> None:
    if not holds:
        raise Refusal(otherwise)


def as_text(raw: bytes) -> str | Object:
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(raw).decode()}


class Chunk:
    """Decodes the records of one chunk."""

    def __init__(self, plain: bytes) -> None:
        self.input = io.BytesIO(plain)
        self.length = len(plain)
        self.clock = 0
        self.table: list[bytes] = []

    def records(self) -> Iterator[tuple[str, Object]]:
        while self.input.tell() < self.length:
            record = self.code("event output change transcript message")
            yield record, getattr(self, record)()

    def event(self) -> Object:
        event: Object = {"kind": self.code(KINDS)}
        flags = self.number()
        event |= {"time_ns": self.time(), "process": self.number(), "pid": self.number()}
        event |= {"exe": None, "path": None, "error": None, "source": "kernel"}
        fields: Fields = [
            ("exe", self.shared),
            ("path", self.shared),
            ("bytes", self.number),
            ("access", lambda: self.code("read write read_write")),
            ("error", lambda: errno.errorcode[self.number()]),
            ("source", lambda: self.code("kernel descriptor argument gateway")),
            ("folder", self.flag),
            ("count", self.number),
            ("mode", self.number),
            ("to", self.shared),
            ("exchange", self.flag),
            ("uid", self.number),
            ("gid", self.number),
            ("name", self.shared),
            ("argv", lambda: [self.text() for _ in range(self.number())]),
            ("cwd", self.shared),
            ("status", self.number),
            ("signal", self.number),
            ("target", self.number),
            ("target_pid", self.signed),
            ("addr", lambda: str(ipaddress.ip_address(self.raw()))),
            ("port", self.number),
            ("host", self.shared),
            ("call", self.shared),
            ("data", self.text),
            ("gap", self.gap),
            ("deleted", self.flag),
            ("links", lambda: [self.shared() for _ in range(self.number())]),
            ("via", self.shared),
        ]
        return event | self.optional(flags, fields)

    def gap(self) -> Object:
        flags = self.number()
        gap: Object = {
            "reason": self.raw().decode(),
            "detail": self.raw().decode(),
            "witness": self.code("events files output conversation"),
            "kinds": [self.code(KINDS) for _ in range(self.number())],
        }
        gap |= {"path": None, "subtree": False, "count": None}
        return gap | self.optional(flags, [("path", self.shared), ("subtree", self.flag), ("count", self.number)])

    def output(self) -> Object:
        output: Object = {"time_ns": self.time(), "stream": self.code("stdout stderr terminal")}
        if output["stream"] == "terminal":
            output |= {"columns": self.number(), "rows": self.number()}
        return output | {"data": self.text()}

    def change(self) -> Object:
        change: Object = {"change": self.code("added modified deleted metadata")}
        flags = self.number()
        change |= {"path": self.shared(), "before": None, "after": None, "attributed": False, "kept": False}
        fields: Fields = [("before", self.state), ("after", self.state), ("attributed", self.flag), ("kept", self.flag)]
        return change | self.optional(flags, fields)

    def transcript(self) -> Object:
        return {"name": self.shared(), "data": self.text()}

    def message(self) -> Object:
        message: Object = {"kind": self.code("prompt call result reply"), "failed": False, "cut": False, "aside": False}
        message |= self.optional(self.number(), [(name, self.flag) for name in ("failed", "cut", "aside")])
        message |= {"time_ns": self.time(), "process": self.number()}
        return message | {"id": self.shared(), "tool": self.shared(), "data": self.text()}

    def state(self) -> Object:
        state: Object = {"type": self.code("file dir symlink fifo socket device"), "blake3": None, "content": None}
        flags = self.number()
        state |= {name: self.number() for name in ("size", "mode", "uid", "gid")}
        return state | self.optional(flags, [("blake3", lambda: self.raw().hex()), ("content", self.text)])

    def optional(self, flags: int, fields: Fields) -> Object:
        require(flags >> len(fields) == 0, "newer")
        return {name: read() for bit, (name, read) in enumerate(fields) if flags >> bit & 1}

    def flag(self) -> bool:
        return True

    def code(self, values: str) -> str:
        place, names = self.number(), values.split()
        require(place < len(names), "newer")
        return names[place]

    def time(self) -> int:
        self.clock = (self.clock + self.signed()) % 2**64
        return self.clock

    def shared(self) -> str | Object:
        place = self.number()
        require(place <= len(self.table))
        if place == 0:
            self.table.append(self.raw())
        return as_text(self.table[place - 1])

    def text(self) -> str | Object:
        return as_text(self.raw())

    def raw(self) -> bytes:
        return self.take(self.number())

    def signed(self) -> int:
        number = self.number()
        return -(number + 1) // 2 if number % 2 else number // 2

    def number(self) -> int:
        number = 0
        for shift in range(0, 70, 7):
            (byte,) = self.take(1)
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                return number
        raise Refusal("malformed")

    def take(self, length: int) -> bytes:
        require(length <= self.length - self.input.tell())
        return self.input.read(length)


def signer(public: bytes) -> SSlibKey:
    digest = base64.b64encode(hashlib.sha256(SSH_PREFIX + public).digest())
    return SSlibKey("SHA256:" + digest.decode().rstrip("="), "ed25519", "ed25519", {"public": public.hex()})


def frames(file: io.BytesIO, trusted: bytes) -> Iterator[Frame]:
    """Yields each whole frame's type, its plain body and the two hashes of all before it."""
    preamble = file.read(58)
    require(b"\x89DEED\r\n\x1a".startswith(preamble[:8]), "altered")
    chain, key, index = blake3(preamble).digest(), signer(preamble[10:42]), 0
    sha256 = hashlib.sha256(preamble)
    while True:
        head = file.read(116)
        require((b"\xdeFR" + struct.pack("<Q", index)).startswith(head[:11]), "altered")
        if len(head) < 116:
            return
        before = {"blake3": chain.hex(), "sha256": sha256.hexdigest()}
        chain = blake3(chain + head[:52]).digest()
        try:
            key.verify_signature(Signature(key.keyid, head[52:].hex()), b"deed evidence frame\0" + chain)
        except (UnverifiedSignatureError, VerificationError):
            raise Refusal("altered") from None
        require(preamble[10:42] == trusted, "untrusted")
        require(preamble[8:10] == b"\1\0", "newer")
        frame_type, stored, length, digest = struct.unpack("<BII32s", head[11:52])
        require(stored <= 17 * MIB and length <= 16 * MIB)
        body = file.read(stored)
        if len(body) < stored:
            return
        require(blake3(body).digest() == digest, "altered")
        plain = zstandard.ZstdDecompressor().stream_reader(body, read_across_frames=True).read(length + 1)
        require(len(plain) == length)
        require(frame_type in (1, 2, 3, 4), "newer")
        require((frame_type == 1) == (index == 0))
        yield frame_type, plain, before
        sha256.update(head + body)
        index += 1


def check_seal(plain: bytes, trusted: bytes, run_id: str, before: Object, events: int) -> Object:
    envelope = Envelope.from_dict(json.loads(plain))
    envelope.verify([signer(trusted)], 1)
    require(envelope.payload_type == "application/vnd.in-toto+json")
    Statement.copy_from_pb(Parse(envelope.payload, StatementMessage())).validate()
    statement = json.loads(envelope.payload)
    require(statement["predicateType"] == "https://in-toto.io/attestation/runtime-trace/v0.1")
    subjects = [[{"name": run_id, "digest": digests}] for digests in (before, {"blake3": before["blake3"]})]
    require(statement["subject"] in subjects)
    log = statement["predicate"]["monitorLog"]
    require(log["deedEvents"] == events)
    return {"outcome": "intact", "digest": blake3(plain).hexdigest(), "summary": log["deedSummary"]}


def start_digest(header: Object, fingerprint: str) -> str:
    lines = ["deed start", f"key {fingerprint}"]
    if sequence := header.get("sequence"):
        lines.append(f"number {sequence['number']}")
        if sequence["previous"]:
            lines.append(f"previous {sequence['previous']}")
        lines += [f"sealed {number} {seal}" for number, seal in sequence["sealed"]]
    lines += [f"started {header['started']}", f"run {header['run_id']}", ""]
    return str(blake3("\n".join(lines).encode()).hexdigest())


def read_trailer(rest: bytes, seal: bytes) -> Object:
    """The seal's timestamp, unless it is absent or cut short."""
    require(b"\xdeTS".startswith(rest[:3]), "altered")
    if len(rest) < 39:
        return {}
    length, checksum = struct.unpack("<I32s", rest[3:39])
    token = rest[39:]
    require(len(token) <= length <= 64 << 10, "altered")
    whole = len(token) == length
    require(whole == (blake3(seal + token).digest() == checksum), "altered")
    return {"timestamp": base64.b64encode(token).decode()} if whole else {}


def read_header(remaining: Iterator[Frame]) -> Object:
    def body(wanted: int) -> bytes:
        for frame_type, plain, _ in remaining:
            require(frame_type == wanted)
            return plain
        raise Refusal("no header")

    header: Object = json.loads(body(1))
    link_frames = header.pop("link_frames", 0)
    require(link_frames <= 64)
    for _ in range(link_frames):
        header["links"] += json.loads(body(4))
    return header


def read(file: io.BytesIO, trusted: bytes) -> Iterator[Object]:
    events = 0
    remaining = frames(file, trusted)
    header = read_header(remaining)
    require(len(base64.b64decode(header.get("timestamp", ""))) <= 64 << 10)
    fingerprint = signer(trusted).keyid
    yield {"header": header, "signer": fingerprint, "start": start_digest(header, fingerprint)}
    for frame_type, plain, before in remaining:
        require(frame_type != 4)
        if frame_type == 2:
            for record, fields in Chunk(plain).records():
                if record == "event":
                    fields["seq"] = events
                    events += 1
                yield {record: fields}
        else:
            rest = file.read()
            require(rest == b"" or "timestamp" in header, "altered")
            trailer = read_trailer(rest, blake3(plain).digest())
            yield check_seal(plain, trusted, header["run_id"], before, events) | trailer
            return
    yield {"outcome": "incomplete"}


def main(evidence: str, public_key: str) -> int:
    trusted = base64.b64decode(Path(public_key).read_text().split()[1]).removeprefix(SSH_PREFIX)
    try:
        for line in read(io.BytesIO(Path(evidence).read_bytes()), trusted):
            print(json.dumps(line))
    except Refusal as refusal:
        print(json.dumps({"outcome": str(refusal)}))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
