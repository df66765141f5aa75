"""The attention function, the points of a forward pass, and the Trace that a pass leaves."""
