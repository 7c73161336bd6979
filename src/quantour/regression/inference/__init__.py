"""The sampling distribution of the coefficients: sandwiches, the bootstrap and Wald tests."""
