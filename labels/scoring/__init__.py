"""A detector's finds against labels: average precision, the worst mistakes, and the report."""
