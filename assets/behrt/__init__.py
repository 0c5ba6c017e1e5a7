"""Federated BEHRT: next-visit prediction, trained centrally, by federation and by each centre alone."""
