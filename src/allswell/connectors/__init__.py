"""One file or folder per service. Each is imported only when an agent file names it."""
