"""A call in PyTorch's form is answered with ours."""

import numpy as np
import pytest

import warptune

x, w = np.ones((3, 40), np.float32), np.ones(40, np.float32)
q = np.ones((1, 2, 4, 64), np.float32)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (
            lambda: warptune.rmsnorm(x, (40,), w),
            ["'weight' must be a tensor", "functional.rms_norm"],
        ),
        (lambda: warptune.rmsnorm(x, [40]), ["warptune.rmsnorm(x, weight=None, eps=1e-06"]),
        (lambda: warptune.layernorm(x, (40,), w, w, 1e-5), ["functional.layer_norm"]),
        (lambda: warptune.layernorm(x, normalized_shape=40), ["warptune.layernorm(x, weight"]),
        (lambda: warptune.attention(q, q, q, is_causal=True), ["write causal= with align="]),
        (lambda: warptune.attention(q, q, q, attn_mask=None), ["write mask="]),
        (lambda: warptune.attention(q, q, q, dropout_p=0), ["scaled_dot_product_attention"]),
        (lambda: warptune.softmax(x, axis=0), ["write dim="]),
        (lambda: warptune.transpose(x, 0, 1), ["The form is warptune.transpose(x)"]),
    ],
)
def test_the_error_shows_the_right_form(call, words):
    with pytest.raises(TypeError) as raised:
        call()
    assert all(word in str(raised.value) for word in words), raised.value


def test_a_function_that_only_pytorch_has_is_pointed_to():
    with pytest.raises(AttributeError, match="warptune.torch.functional.rms_norm"):
        warptune.rms_norm(x, (40,))
