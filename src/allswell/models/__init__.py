"""One file per wire format. No SDK is imported before the first call."""
