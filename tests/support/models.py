import torch

from vvcenhance.postfilter.model_file import Model
from vvcenhance.postfilter.network import Shape
from vvcenhance.training.initial import new_network

TINY = Shape(channels=4, growth=2, working_size=640, grains=2)


def make_model(shape=TINY, strength=0.0):
    """With no strength its last convolution is zero, and it changes nothing."""
    network = new_network(shape, seed=0)
    with torch.no_grad():
        network.tail.bias.zero_()
        network.tail.weight.normal_(0, strength, generator=torch.Generator().manual_seed(0))
    return Model(network)


def write_model(path, shape=TINY, strength=0.0):
    path.write_bytes(make_model(shape, strength).to_bytes())
    return path
