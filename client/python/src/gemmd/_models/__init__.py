"""Whole PyTorch models on a set: what lies behind `attach` and `from_pretrained`.

`checkpoint` finds or makes the set. `loading` has transformers fit its tensors to a model, as
`pending` tensors that hold no values. `placing` then puts each weight in the daemon or fetches it,
as `roles` says, and gives `mlp` and `experts` the modules that can be one request.
"""
