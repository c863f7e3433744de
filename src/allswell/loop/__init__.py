"""The model loop. Start with `loop.py`, which reads top to bottom."""
