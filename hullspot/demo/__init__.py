"""`hullspot demo`: the whole job, on rendered harbours."""
