"""The likelihood with group effects integrated out, and its maximum."""
