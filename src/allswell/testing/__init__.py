"""Test doubles for the outside world."""
