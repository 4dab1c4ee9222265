"""Exact search. `index` is what programs see, `log` the set behind it, and `vectors` its input."""
