"""The two papers' networks, behind one protocol."""
