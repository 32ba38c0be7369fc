"""The PyTorch family. The names here are public: they describe an encoder or a loss of your own."""

from manyhead.neural.protocols import Encoded, Encoder, Layout, Loss, Shape, Step

__all__ = ["Encoded", "Encoder", "Layout", "Loss", "Shape", "Step"]
