"""Every head measured over many texts."""
