"""BEHRT (Li et al. 2020), trained centrally, by federation (arXiv:2305.13052) or by each centre alone."""
