"""A seeded population of plants whose truth is known, and the records that they give."""
