"""Support-vector selection, the online rules and prediction-error training."""
