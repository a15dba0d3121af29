"""Changes that the editor and the commands make to flowgraphs and plugins."""
