"""One reader per format. Each brings tables into the embedded engine, or views them in place."""
