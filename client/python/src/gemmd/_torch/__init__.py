"""PyTorch's tensors and layers on the daemon. `_models` builds whole models of them.

`kinds` reads the caller's own tensors. `weight` is a tensor whose values are in the daemon: it has
them from a `source`, made of `forms`, and multiplies through `linear` or `products`. `layers` finds
a model's weights and adapters, and `moe` gives ragged products and expert layers their gradients.
"""
