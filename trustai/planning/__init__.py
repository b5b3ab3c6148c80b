"""From points to a graph of stages, and from the graph to jobs."""
