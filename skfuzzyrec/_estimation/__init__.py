"""Estimation: one objective, one solver, and the procedures that use them."""
