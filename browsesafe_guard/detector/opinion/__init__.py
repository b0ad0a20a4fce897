"""The optional third stage: a large model judges the few excerpts that leave the judge in doubt."""
