"""The parts of the two papers. docs/papers.md maps their equations to these files."""
