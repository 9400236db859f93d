"""A Gaussian mixture that marks steer: all that the methods `ssem` and `robust` share."""
