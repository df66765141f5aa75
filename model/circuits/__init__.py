"""The part of a model that carries a behaviour: found by attribution, and tested by patching."""
