"""Predict the inputs of the FX graphs that `torch.compile` hands to a backend."""

__version__ = "0.1.0"
