"""What a stage is: its settings, its name, and the runs that are made of stages."""
