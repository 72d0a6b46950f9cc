"""The whole-breast network: DINOv2's first blocks on a window, and a small head on each patch.

It gives each patch a logit of cancer, and its token. `inference/whole_breast.py` pools both.
"""

from functools import partial

import keras
from keras import ops

from mammo_retina.imaging.mammogram import Pixels
from mammo_retina.model_files.encoder_weights import HEAD, EncoderWeights
from mammo_retina.networks.encoder import adapted_dense, frozen_dense, patch_tokens, tuned_weights

HIDDEN = 64
LAYERS = STANDARD, _, _ = f"{HEAD}standard", f"{HEAD}hidden", f"{HEAD}logit"


def build_whole_breast(stored: EncoderWeights, *, tunable: bool = False) -> keras.Model:
    """From windows with greys of 0 to 1 to their patches' logits and tokens.

    Only the head can learn, unless it is `tunable`. Weights without a head get a new one.
    """
    window = keras.Input((stored.side, stored.side, 1), name="image")
    weights = (stored.plain() if tunable else stored).unpacked()
    dense = partial(adapted_dense, adapters=stored.adapters) if tunable else frozen_dense
    tokens = patch_tokens(window, weights, lambda x, name: dense(x, weights, name))
    return keras.Model(window, [_logits(tokens, stored), tokens])


def build_head(stored: EncoderWeights) -> keras.Model:
    """The same network from its tokens on."""
    tokens = keras.Input((None, stored.width), name="tokens")
    return keras.Model(tokens, _logits(tokens, stored))


def standardise_head(network: keras.Model, tokens: Pixels) -> None:
    """Centre and scale a new head's input on these tokens.

    A few of DINOv2's features are far larger than the rest, and would otherwise drown them.
    """
    network.get_layer(STANDARD).set_weights([tokens.mean(axis=0), tokens.var(axis=0)])


def learnt_weights(
    network: keras.Model, stored: EncoderWeights, *, tunable: bool
) -> EncoderWeights:
    """`stored` with what the network has learnt since it was built from them."""
    head = {
        f"{name}.{each.name}": each.numpy()
        for name in LAYERS
        for each in network.get_layer(name).weights
    }
    return (tuned_weights(network, stored) if tunable else stored).with_arrays(head)


def _logits(tokens: keras.KerasTensor, stored: EncoderWeights) -> keras.KerasTensor:
    standard, hidden, logit = layers = (
        keras.layers.BatchNormalization(center=False, scale=False, trainable=False, name=LAYERS[0]),
        keras.layers.Dense(HIDDEN, kernel_initializer="lecun_normal", name=LAYERS[1]),
        keras.layers.Dense(1, kernel_initializer="zeros", name=LAYERS[2]),
    )
    logits = logit(ops.relu(hidden(standard(tokens))))
    for layer in layers if stored.head else ():
        layer.set_weights([stored.head[f"{layer.name}.{each.name}"] for each in layer.weights])
    return logits
