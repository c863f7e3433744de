"""Who wakes agents. A runner decides only that; `runs.triggers.advance` does the rest."""
