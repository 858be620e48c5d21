"""The file format of saved models, which docs/format.md describes."""
