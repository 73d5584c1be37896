"""Moments of samples, and the mixtures that they determine."""
