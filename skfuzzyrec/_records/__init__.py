"""Records: reading tables, time, runs and lags."""
