"""The likeness cue: a top-down cue that scores each cell's similarity to a taught target.

`features` describes a cell's appearance and `classifier` scores it. `verifier` decides from a
`descriptor` whether the best match is the target, and `box` fits its box. The `adaptation` package
trains the classifier, the verifier and the box regressor.
"""
