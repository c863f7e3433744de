"""The public surface, read from the code. Each module gives one part of it as `facts()` and as a reference `page()`."""
