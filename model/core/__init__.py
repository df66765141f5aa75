"""The attention function, the tap that records its inputs, and the Trace they make."""
