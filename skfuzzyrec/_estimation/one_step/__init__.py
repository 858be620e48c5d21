"""The two papers' procedures, which train one step ahead."""
