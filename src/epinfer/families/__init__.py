"""Each kind of model, behind the one interface that fits, checks and studies use."""
