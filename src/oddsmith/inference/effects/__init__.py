"""What a change in one predictor does to the odds and to the risk."""
