"""The editor: a view of the graph model."""
