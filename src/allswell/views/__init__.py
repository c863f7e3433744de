"""Typed answers to what people ask of the state, shared by the command line and the console."""
