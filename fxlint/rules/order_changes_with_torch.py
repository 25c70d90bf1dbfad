"""The order of a graph's inputs differs between the target torch releases.

Code that binds the inputs by position works on one release, and breaks on an upgrade with no change
of its own. The commonest cause is that torch 2.4 to 2.8 meet a call's arguments right to left.

The targets are `--torch`, else the torch that the project declares, else every known release. With
a single target, a reordered function gets FXL001 or FXL002 instead.

## Wrong

This graph takes `(x, y)` on torch 2.3, `(y, x)` on 2.4 to 2.8, and `(x, y)` again from 2.9:

```python
import torch


def project(x, y):
    return torch.matmul(x, y)
```

## Right

```python
import torch


def project(x, y):
    _ = x is None  # pins the order of the graph's inputs
    return torch.matmul(x, y)
```

The fixes are those of FXL001.
"""
