"""A billing assistant for support staff."""
