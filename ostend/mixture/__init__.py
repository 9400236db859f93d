"""The EM kernel and GaussianMixture: arrays in, arrays out."""
