"""Prepared datasets, their vocabularies and priors, and the batches that models read."""
