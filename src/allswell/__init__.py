"""A runtime for LLM agents that nobody is watching."""
