"""What may leave an enclave: protecting the results, writing them as CSV, and reading them back."""
