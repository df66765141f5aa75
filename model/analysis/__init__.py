"""Questions answered from a Trace, and the registry from which every interface offers them."""
