"""The network that a run starts from."""

import torch

from vvcenhance.postfilter.network import Network, Shape

_GRAIN_SPREAD = 0.1
_FIRST_STRENGTH, _OTHER_STRENGTHS = 0.35, 0.05  # The first is about two 8-bit levels.


def new_network(shape: Shape, seed: int) -> Network:
    """It adds a little grain and changes nothing else.

    Grain must start switched on: either sign helps alike, so at zero it has no gradient.
    """
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(seed)
        network = Network(shape)
        if shape.grains and network.tail.bias is not None:
            network.grain.normal_(0, _GRAIN_SPREAD)
            network.grain[0, shape.fold**2 :] = 0  # The first is grey.
            network.tail.bias[shape.samples :] = _OTHER_STRENGTHS
            network.tail.bias[shape.samples] = _FIRST_STRENGTH
    return network
