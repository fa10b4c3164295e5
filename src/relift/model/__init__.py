"""The networks, their file and their exports."""
