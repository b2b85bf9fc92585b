"""Short inputs that would take all the memory, the stack or the time."""

import gzip

import pytest
from capping import MIB, capped, constraint, manifest

BOMBS = {
    "over 16 parts": "[" + "a." * 500_000 + "a]",
    "over 32 levels": 'a = """\\""""" # "\nb = ' + "[" * 100_000,
    "over 1000000 elements": constraint(f"['{'a' * 4000}'] * 999999"),
    "range would have over": manifest(kernel='parameters.A = "range(10 ** 18)"'),
    "over 2000000 terms": manifest(f"derived = {{ a = {[0] * 99_999}, b = '[{'a,' * 2000}]' }}"),
    "over 10000000 steps": manifest(
        kernel=f'parameters.A = "[{"not " * 50}x for x in range(200000)]"'
    ),
    "shape_defaults.bbb": manifest(f"shape_defaults.{'b' * MIB} = 1").replace(
        "[]", f'["{"c" * MIB}"]'
    ),
}


@pytest.mark.parametrize("refusal", BOMBS)
def test_a_bomb_of_a_manifest_is_refused(warptune, tmp_path, refusal):
    (tmp_path / "k.cu").write_text("")
    (tmp_path / "t.toml").write_text(BOMBS[refusal])
    status, messages = capped(warptune, "space", tmp_path / "t.toml")
    assert status == 2 and refusal in messages, messages


@pytest.mark.parametrize(
    ("mebibytes", "refusal"),
    [(1024, "too large for the memory"), (1025, "once unpacked, is over 1.0 GiB")],
)
def test_a_gzip_bomb_is_refused(warptune, tmp_path, mebibytes, refusal):
    (tmp_path / "bomb").write_bytes(gzip.compress(b" " * MIB) * mebibytes)
    status, messages = capped(warptune, "import", tmp_path / "bomb")
    assert status == 2 and refusal in messages, messages


def test_an_exports_frame_cannot_claim_more_than_its_limit(warptune, tmp_path):
    start = gzip.compress(b"\x89warptune facts 1\n\xff\xff\xff\x7f")
    (tmp_path / "bomb").write_bytes(start + gzip.compress(bytes(MIB)) * 2048)
    status, messages = capped(warptune, "import", tmp_path / "bomb")
    assert status == 2 and "truncated or altered" in messages, messages
