"""The four extension points: Source, Destination, Model and Tool. The built-ins use nothing else."""
