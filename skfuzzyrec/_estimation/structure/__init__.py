"""Choosing the inputs, dead times and lags from a training record."""
