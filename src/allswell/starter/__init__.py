"""The first run: `allswell init` writes an agent, and `allswell doctor` tries it out."""
