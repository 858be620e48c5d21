"""Fitting a plain table, whose rows are in no order."""
