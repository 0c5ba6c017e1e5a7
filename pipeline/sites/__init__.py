"""Federated BEHRT across real sites: a coordinator with no records, and sites that each keep their own."""
