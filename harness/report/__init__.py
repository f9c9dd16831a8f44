"""From a store or a CSV file to tables and figures. Nothing here imports torch or a simulator."""
