"""Chat and local models, which share one call cache and one count of usage."""
