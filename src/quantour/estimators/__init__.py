"""Estimators for scikit-learn pipelines and searches."""
