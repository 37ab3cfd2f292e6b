"""The optional outputs of an evaluation: the score plot, the sample table, fixation overlays."""
