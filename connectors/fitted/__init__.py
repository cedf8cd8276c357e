"""Classifiers that were fitted with scikit-learn, LightGBM or XGBoost: turning them into data, and files."""
