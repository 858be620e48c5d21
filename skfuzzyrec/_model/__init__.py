"""The model with a state, and the recursion that runs it."""
