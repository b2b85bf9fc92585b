"""Facts and exports, made and read from the protos and docs/formats.md alone."""

import functools
import hashlib
import struct
import subprocess

from google.protobuf import descriptor_pb2, message_factory
from program import ROOT

FIRST_LINE = b"\x89warptune facts 1\n"
H100 = "cuda/sm_90a/132u/80GiB"


@functools.cache
def messages():
    command = ["protoc", "-I.", "--include_imports", "-o/dev/stdout", "warptune/v1/fleet.proto"]
    schema = subprocess.run(command, cwd=ROOT / "proto", check=True, capture_output=True).stdout
    return message_factory.GetMessages(descriptor_pb2.FileDescriptorSet.FromString(schema).file)


def message(name):
    return messages()[f"warptune.v1.{name}"]


def context(size=64, device=H100, template="scale", toolchain="nvrtc 13.0"):
    problem = {"shape": {"N": size}, "dtype": "f32", "cache": "COLD", "alignment": 16}
    return {
        "template_name": template,
        "problem": problem,
        "device_key": device,
        "toolchain": toolchain,
    }


def timed(block, time_us):
    candidate = {"kernel": "portable", "config": {"BLOCK": {"int_value": block}}}
    return {"candidate": candidate, "timing": {"median_us": time_us}}


class Origin:
    """A node that exists only in its facts."""

    def __init__(self, digit, unix_ms=1_700_000_000_000):
        self.name, self.unix_ms, self.sequence = str(digit) * 32, unix_ms, 0

    def fact(self, **body):
        self.sequence += 1
        id = {"origin": self.name, "sequence": self.sequence}
        return message("Fact")(id=id, recorded_unix_ms=self.unix_ms, **body)

    def trial(self, block=64, time_us=1):
        return self.fact(trial=timed(block, time_us))

    def race(self, block=64, gain=2, supersedes=()):
        entrants = [timed(block, 1), timed(1, gain) | {"is_default": True}]
        for older in supersedes:
            entrants.append(timed(older.race.entrants[0].candidate.config["BLOCK"].int_value, gain))
        return self.fact(race={"entrants": entrants, "supersedes": [f.id for f in supersedes]})


def digest(data):
    return hashlib.sha256(data).hexdigest()[:32].encode()


def write_export(path, *groups):
    """Each group is a context, or None for removals, and then its facts. Each gets a page."""
    pages = [
        message("Page")(
            groups=[{"context": about, "facts": [f.SerializeToString() for f in facts]}]
        )
        for about, *facts in groups
    ]
    data, checksum = FIRST_LINE, digest(FIRST_LINE)
    for payload in [page.SerializeToString() for page in pages] + [b""]:
        checksum = digest(checksum + payload)
        data += struct.pack("<I", len(payload)) + payload + checksum
    path.write_bytes(data)
    return path


def read_export(path):
    """Gives each fact with its context."""
    data = path.read_bytes().removeprefix(FIRST_LINE)
    found = []
    while length := struct.unpack("<I", data[:4])[0]:
        for group in message("Page").FromString(data[4 : 4 + length]).groups:
            found += [(group.context, message("Fact").FromString(body)) for body in group.facts]
        data = data[4 + length + 32 :]
    return found


def stored(program):
    """The bytes of each fact in a home."""
    return sorted(body for (body,) in program.sql("SELECT body FROM facts"))


def winners(program):
    results = program.json("results")["results"]
    return sorted(
        (r["template"], r["device_key"], r["shape"]["N"], r["config"]["BLOCK"]) for r in results
    )
