"""What Delphi is compared with: each gives predictions for the people of the longitudinal test."""
