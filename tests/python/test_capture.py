"""The file that carries a call's real arguments to the workers."""

import base64
import os
import stat
from pathlib import Path

import numpy as np
import pytest

from warptune._capture import Capture, Unreadable


def test_a_capture_holds_row_major_elements_after_its_token():
    matrix = np.arange(12, dtype=">f4").reshape(3, 4).T[::2]
    with Capture() as capture:
        first, room = capture.append(matrix), capture.reserve(8)
        last, nothing = capture.append(np.int16(7)), capture.append(np.empty((0, 3)))
        capture.add("x", input_offset=first, answer_offset=None)
        message = capture.message()
        path = Path(message["path"])
        elements = np.array([[0, 4, 8], [2, 6, 10]], "f4").tobytes()
        assert (
            path.read_bytes() == base64.b64decode(message["token"]) + elements + bytes(8) + b"\7\0"
        )
        assert (first, room, last, nothing) == (16, 40, 48, 50)
        assert message["buffers"] == [{"name": "x", "input_offset": 16}]

        with path.open("r+b") as file:
            os.pwrite(file.fileno(), b"outputs!", room)
        assert capture.read(room, 8) == b"outputs!"


def test_a_capture_is_private_and_is_emptied_even_if_it_is_still_open():
    with Capture() as capture:
        capture.append(np.ones(100))
        held = os.open(capture.message()["path"], os.O_RDONLY)
    status = os.fstat(held)
    os.close(held)
    assert (stat.S_IMODE(status.st_mode), status.st_nlink, status.st_size) == (0o600, 0, 0)


@pytest.mark.parametrize("value", [np.array([None]), object()])
def test_what_has_no_elements_is_refused(value):
    with Capture() as capture, pytest.raises(Unreadable):
        capture.append(value)


@pytest.mark.heavy
def test_a_capture_holds_the_values_of_torch_tensors():
    import torch

    tensor = torch.arange(6.0, dtype=torch.bfloat16, requires_grad=True).reshape(2, 3).T
    with Capture() as capture:
        data = capture.read(capture.append(torch._neg_view(tensor)), 12)
    assert torch.frombuffer(data, dtype=torch.bfloat16).tolist() == [0, -3, -1, -4, -2, -5]
