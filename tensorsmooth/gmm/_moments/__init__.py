"""Moments of samples, and the mixtures that they determine.

`recover` is the entry point. It reads moments from `sources`, chooses an order and a variance in `plan`, and
finds the components in `spherical` or `axis_aligned`. These terms are used throughout:

- A *packed* tensor is symmetric and stores one entry for each sorted tuple of indices, or *multi-index*.
- A *lifted* moment is that of the vector (1, x). It contains every moment of x up to its order.
- The *span* is the number of dimensions that the centred means fill.
- An order's *reach* is the largest number of components that its moment determines.
- A moment is *formed* if it is built as an array, and *implicit* if only its products with vectors are.
"""
