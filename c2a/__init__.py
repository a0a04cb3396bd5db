"""Semantic segmentation from a handful of labelled images."""
