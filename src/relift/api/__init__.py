"""The few classes and functions that `relift` exports."""
