"""Long prompts: where an answer looks, and what changes when a fact is moved or taken away."""
