"""Running blocks: on arrays, as streams and in flowgraphs."""
