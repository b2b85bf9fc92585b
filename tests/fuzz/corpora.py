"""Each fuzzer's seeds and dictionary, and how to run one."""

import gzip
import os
import re
import subprocess
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from emulator.nvrtc_api import compile_file, compile_source
from program import BUILD, ROOT

FUZZ = BUILD / "bin/warptune_fuzz"
HERE = ROOT / "tests/fuzz"


def files(*patterns):
    found = [path.read_bytes() for pattern in patterns for path in sorted(ROOT.glob(pattern))]
    assert found, patterns
    return found


def written(name):
    """The seeds in seeds/NAME.txt, which lines of four dashes part."""
    return (HERE / f"seeds/{name}.txt").read_bytes().split(b"\n----\n")


def lines(name):
    return (HERE / f"seeds/{name}.txt").read_bytes().splitlines()


def encodings():
    text = "tile,time_ms\r\n\u00e9\U0001f600,1.5\r"
    plain = [text.encode(code) for code in ("utf-8", "utf-8-sig", "utf-16")]
    return [*plain, b"\xfe\xff" + text.encode("utf-16-be"), gzip.compress(plain[2], mtime=0) * 2]


def manifests():
    texts = files("tests/data/*/template.toml", "templates/[frst]*/template.toml")
    texts = [re.sub(rb"(?m)^ *#.*\n", b"", text) for text in texts]
    return [re.sub(rb'source = ".*?"', b'source = "reference.cu"', text) for text in texts]


def exports():
    export = files("tests/data/released/version-1.wt")[0]
    return [export, gzip.compress(export, mtime=0)]


def pages():
    rest = exports()[0].split(b"\n", 1)[1]
    while length := int.from_bytes(rest[:4], "little"):
        yield rest[4 : 4 + length]
        rest = rest[4 + length + 32 :]


def snapshots():
    """The released snapshot's first line, and its contents up to field 4, the binaries."""
    line, body = files("tests/client/version1.snapshot")[0].split(b"\n", 1)
    at = 0
    while body[at] >> 3 != 4:
        digits = re.match(rb"[\x80-\xff]*[\x00-\x7f]", body[at + 1 :])[0]
        at += 1 + len(digits) + sum((digit & 127) << 7 * i for i, digit in enumerate(digits))
    return [body[:at], line + b"\n"]


def ptx_modules():
    """Besides the written ones, a kernel for each instruction of two compiled GEMMs."""
    yield from written("ptx")
    head = b".target sm_90a\n.entry k(){.reg .pred %p<999>;.reg .b16 %rs<999>;.reg .b32 %r<9999>;"
    head += b".reg .f32 %f<9999>;.reg .b64 %rd<999>;\n"
    text = b"".join(compile_file(f"{gpu}_gemm.cu", output="PTX") for gpu in ("ampere", "hopper"))
    by_opcode = {m[1]: m[0] for m in re.finditer(rb"(?m)^\s*([a-z][\w.:]+)\s[^;\n]*;", text)}
    yield from (head + statement + b"}" for statement in by_opcode.values())


def cubins():
    source = """__device__ int twice(int x) { return 2 * x; }
        extern "C" __global__ void k(int* p) { p[0] = twice(p[1]);
        p[2] = twice(p[3]); }"""
    return [compile_source(source)]


@dataclass
class Corpus:
    seeds: Callable[[], Iterable[bytes]]
    sources: str  # whose string literals make the dictionary
    max_bytes: int
    runs: int  # about a second's worth


CORPORA = {
    "expression": Corpus(
        lambda: lines("expression"), "expr/parser.cc expr/functions.cc", 160, 5000
    ),
    "real_function": Corpus(
        lambda: lines("real_function"),
        "expr/parser.cc expr/real_variables.cc runtime/real_function.cc",
        256,
        5000,
    ),
    "manifest": Corpus(manifests, "tuner/manifest/*.cc", 16384, 1000),
    "includes": Corpus(lambda: written("includes"), "tuner/manifest/sources.cc", 512, 1000),
    "text": Corpus(encodings, "", 512, 3000),
    "json": Corpus(lambda: written("json"), "tuner/formats/json.cc", 512, 5000),
    "csv": Corpus(lambda: written("results")[:3], "", 256, 5000),
    "results": Corpus(
        lambda: written("results"), "tuner/formats/[ckr]*.cc tuner/formats/t4.cc", 1024, 5000
    ),
    "t1": Corpus(lambda: written("t1"), "tuner/formats/t1*.cc", 2048, 1000),
    "words": Corpus(lambda: lines("words"), "base/duration.cc", 64, 5000),
    "sweep": Corpus(lambda: written("sweep"), "sweep/item.cc sweep/sweep_toml.cc", 768, 3000),
    "shape_table": Corpus(
        lambda: written("shape_table"),
        "sweep/item.cc sweep/shape_table.cc",
        384,
        1000,
    ),
    "export": Corpus(exports, "", 8192, 3000),
    "facts": Corpus(pages, "", 8192, 1000),
    "snapshot": Corpus(snapshots, "", 65536, 300),
    "cache_entry": Corpus(lambda: [b"warptune binary 1 0\n"], "", 128, 500),
    "channel": Corpus(lambda: [b"\3\0\0\0\n\1x"], "", 128, 3000),
    "settings": Corpus(lambda: written("settings"), "server/daemon/settings.cc", 1024, 1000),
    "tokens": Corpus(lambda: written("tokens"), "", 256, 3000),
    "ptx": Corpus(ptx_modules, "emulator/ptx/*.cc emulator/isa/*.cc", 2048, 10000),
    "cubin": Corpus(cubins, "", 16384, 3000),
}


def dictionary(sources):
    text = b"".join(files(*sources.split())) if sources else b""
    literals = re.findall(rb'"((?:[^"\\\n]|\\.)*)"', re.sub(rb"#include.*|'\\?\"'", b"", text))
    short = (literal for literal in literals if literal.count(b" ") < 2 or b"_" in literal)
    words = {word for literal in short for word in re.findall(rb"[\w.:*/<>=!#(-]{2,32}", literal)}
    words |= {b"9223372036854775807", b"2147483648", b"1e308", b"1e-320"}
    return b"".join(b'"%s"\n' % word for word in sorted(words))


def fuzz(target, folder, *flags):
    """Runs a fuzzer on folder/corpus. What it finds is written to folder/finding-*."""
    command = [FUZZ, f"--target={target}", "-seed=1", "-timeout=60", "-close_fd_mask=2"]
    command += ["-print_final_stats=1", "-print_funcs=0", "-artifact_prefix=finding-"]
    options = {"ASAN_OPTIONS": "malloc_context_size=4", "UBSAN_OPTIONS": "print_stacktrace=1"}
    return subprocess.run(
        [*command, *flags, "corpus"],
        cwd=folder,
        env={**os.environ, **options, "TMPDIR": str(folder)},
        capture_output=True,
        text=True,
        errors="replace",
    )
