"""Maximum likelihood: EM, its starts and repairs, and the choice of the model."""
