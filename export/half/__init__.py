"""FP16: which nodes can take it, writing it into a graph, and computing what it will say."""
