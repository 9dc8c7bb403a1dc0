"""The assignments: what a handout imports, and how instructors build and grade them."""
