"""The networks and the recursion that runs them. Arrays in, arrays out."""
