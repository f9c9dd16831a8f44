"""What every algorithm needs to run: the device, graphs, random draws, Adam and checkpoint files."""
