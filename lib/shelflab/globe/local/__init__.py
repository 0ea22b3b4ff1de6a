"""Rule-based stand-ins for GLOBE's editor and Reflector, for runs that must be fast."""
