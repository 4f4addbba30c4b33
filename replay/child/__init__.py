"""What runs inside replay's sandbox. Private."""
