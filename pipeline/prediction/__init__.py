"""`lifecourse predict` and `model.predict`: a trained model applied to people outside any study."""
