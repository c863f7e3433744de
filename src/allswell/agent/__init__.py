"""What the owner wrote: the agent file, its validation, its schedule and its permissions."""
