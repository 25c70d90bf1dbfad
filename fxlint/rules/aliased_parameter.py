"""An assignment moves a parameter ahead of others among the graph's inputs.

Up to torch 2.8, storing a parameter under any name gives it its place among the inputs, though it
adds no operation. So a harmless-looking rename changes how the graph must be called. Unpacking,
`:=` and loop targets do the same. From 2.9 an assignment moves nothing.

## Wrong

On torch 2.3 to 2.8, this graph takes `kernel` first:

```python
import torch
import torch.nn.functional as F


def convolve(image, kernel, offset):
    filters = kernel
    return F.conv2d(image, filters, offset)
```

## Right

```python
import torch
import torch.nn.functional as F


def convolve(image, kernel, offset):
    _ = image is None, kernel is None  # pins the order of the graph's inputs
    filters = kernel
    return F.conv2d(image, filters, offset)
```

Removing the alias is not always enough: torch 2.4 to 2.8 also meet a call's arguments right to
left. The fixes are those of FXL001.
"""
