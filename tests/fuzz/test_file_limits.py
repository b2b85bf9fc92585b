"""The limits on the size of files, pipes and stored records."""

import hashlib
import os
import subprocess

import pytest
from capping import MIB, SWEEP, capped, manifest
from doubling import write_template
from fleet import facts
from program import BUILD
from stock_client import Client


@pytest.mark.parametrize(
    ("count", "size", "refusal"),
    [
        (4095, 0, ""),
        (4096, 0, "over 4096 files"),
        (1, 16 * MIB + 1, "over 16.0 MiB"),
        (15, 16 * MIB, ""),
        (16, 16 * MIB, "over 256.0 MiB"),
    ],
)
def test_a_source_and_its_headers_have_limits(warptune, tmp_path, count, size, refusal):
    (tmp_path / "t.toml").write_text(manifest())
    (tmp_path / "k.cu").write_text('#include "0.h"')
    for i in range(count):
        (tmp_path / f"{i}.h").write_text(f'#include "{i + 1}.h"\n')
        if size:
            os.truncate(tmp_path / f"{i}.h", size)
    status, messages = capped(warptune, "space", tmp_path / "t.toml")
    assert status == (2 if refusal else 0) and refusal in messages, messages


READERS = {
    "results": ("import",),
    "replay": ("replay",),
    "sweep": SWEEP,
    "template": ("space",),
    "settings": ("serve", "--config"),
    "tokens": ("serve", "--listen", "0", "--allow-plaintext", "--access-read-tokens"),
}


@pytest.mark.parametrize("reader", READERS)
def test_no_reader_swallows_a_device_or_a_huge_file(warptune, tmp_path, reader):
    huge = tmp_path / "huge"
    huge.touch()
    os.truncate(huge, 1 << 40)
    for file, refusals in ("/dev/zero", ("is not text", "cannot read")), (huge, ("is over",)):
        status, messages = capped(warptune, *READERS[reader], file)
        assert status == 2 and any(refusal in messages for refusal in refusals), messages


@pytest.mark.parametrize("reader", ["template", "tokens"])
def test_what_must_be_a_file_does_not_wait_for_a_pipe(warptune, tmp_path, reader):
    os.mkfifo(tmp_path / "pipe")
    status, messages = capped(warptune, *READERS[reader], tmp_path / "pipe")
    assert status == 2 and "cannot read" in messages, messages


@pytest.mark.parametrize(
    ("reader", "refusal"),
    [
        ("sweep", "over 64.0 MiB"),
        ("settings", "over 16.0 MiB"),
        ("replay", "too large for the memory"),
        pytest.param("results", "over 1.0 GiB", marks=pytest.mark.heavy),
    ],
)
def test_an_endless_pipe_is_refused(warptune, tmp_path, reader, refusal):
    with subprocess.Popen(["yes"], stdout=subprocess.PIPE) as yes:
        options = {"stdin": yes.stdout, "env": {"TMPDIR": str(tmp_path)}}
        status, messages = capped(warptune, *READERS[reader], "/dev/stdin", **options)
        yes.kill()
    assert status == 2 and refusal in messages, messages
    assert not list(tmp_path.glob("warptune-tmp-*"))


@pytest.mark.heavy
def test_a_piped_export_has_a_limit_of_its_own(warptune, tmp_path):
    reader, writer = os.pipe()
    process = warptune.start("import", "/dev/stdin", stdin=reader, env={"TMPDIR": str(tmp_path)})
    os.close(reader)
    with open(writer, "wb") as pipe:
        pipe.write(b"\x89warptune facts 1\n".ljust(64 * MIB, b"\0"))
        (copy,) = tmp_path.glob("warptune-tmp-*/input")
        zeros = bytes(64 * MIB)
        for _ in range(255):
            os.truncate(copy, 0)  # so that the disk need not hold it
            pipe.write(zeros)
        assert process.poll() is None
        pipe.write(b"\0")
    messages = process.communicate()[1]
    assert process.returncode == 2 and "over 16.0 GiB" in messages, messages
    assert not copy.exists()


def inflate(entry, size):
    """Makes a cache entry that large, and keeps it valid: the binary gains a field of zeros."""
    header, payload = entry.read_bytes().split(b"\n", 1)
    zeros = size - len(header) - 1 - len(payload) - 5
    payload += bytes([0x7A, *(zeros >> shift & 0x7F | 0x80 for shift in (0, 7, 14)), zeros >> 21])
    checksum = hashlib.sha256(f"{entry.name}[{len(payload) + zeros}]=".encode() + payload)
    checksum.update(bytes(zeros))
    checksum.update(b"\n")
    entry.write_bytes(header[:-32] + checksum.hexdigest()[:32].encode() + b"\n" + payload)
    os.truncate(entry, size)


@pytest.mark.heavy
@pytest.mark.parametrize(("size", "is_hit"), [(256 * MIB, True), (256 * MIB + 1, False)])
def test_a_larger_cache_entry_is_a_miss(warptune, tmp_path, size, is_hit):
    template = write_template(tmp_path, replace={"1, 2, 3": "1"})
    client = Client(warptune.serve())
    query = {"template_name": str(template), "dimensions": [64], "device": "cpu"}
    key = client.call("Lookup", query=query).plan.build_key
    assert client.call("GetBinary", build_key=key).binary.startswith(b"\x7fELF")
    entry = warptune.home / "cache/binaries" / key
    inflate(entry, size)
    assert client.call("GetBinary", build_key=key).binary.startswith(b"\x7fELF")
    assert (entry.stat().st_size == size) == is_hit  # A miss is built again, and replaces it.


def test_a_fact_and_its_context_have_limits(warptune, tmp_path):
    def outcome(fact_bytes, context_bytes):
        fact, about = facts.Origin(1).trial(), facts.message("Context")(**facts.context())
        fact.trial.candidate.kernel = "k" * (1 << 17)
        fact.trial.candidate.kernel += "k" * (fact_bytes - fact.ByteSize())
        about.toolchain = "t" * (1 << 15)
        about.toolchain += "t" * (context_bytes - about.ByteSize())
        return capped(warptune, "import", facts.write_export(tmp_path / "f.wt", (about, fact)))

    assert outcome(256 << 10, 64 << 10) == (0, "")
    for over, what in ((1, 0), "a fact"), ((0, 1), "a context"):
        status, messages = outcome((256 << 10) + over[0], (64 << 10) + over[1])
        assert status == 2 and f"{what} is too large" in messages, messages


@pytest.mark.parametrize(
    ("size", "refusal"),
    [(2048 * MIB, "too large for the memory"), (2048 * MIB + 1, "over 2.0 GiB")],
)
def test_a_client_refuses_a_huge_snapshot(warptune, tmp_path, size, refusal):
    (tmp_path / "huge").touch()
    os.truncate(tmp_path / "huge", size)
    script = 'ulimit -v 1048576; exec "$0" --gtest_filter=Pinned.ServesTuned*'
    env = {**os.environ, **warptune.env, "WARPTUNE_SNAPSHOT": str(tmp_path / "huge")}
    command = ["sh", "-c", script, BUILD / "bin/warptune_client_tests"]
    assert refusal in subprocess.run(command, env=env, capture_output=True, text=True).stdout
