"""The No-U-Turn Sampler."""
