"""The search for a model that predicts many steps ahead."""
