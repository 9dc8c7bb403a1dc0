"""The runs behind docs/results.md. `make results` repeats them."""
