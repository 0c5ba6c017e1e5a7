"""What a Delphi model has learned: the map of diseases, SHAP and two classical checks."""
