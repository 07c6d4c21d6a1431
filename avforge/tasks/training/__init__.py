"""Training sets, and the LoRA recipe of AVTrace's section 4."""
