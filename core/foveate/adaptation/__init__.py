"""Everything that changes the model's weights or calibration.

`rule` is the weight update rule. `learning` applies it to the model's own spots, and `teaching` to
a user's marks (`marks`, `mark_table`, `examples`). Teaching also trains the likeness cue:
`appearance` measures the `appearance_statistics` to which `appearance_fit` fits its classifier,
`exemplars` trains its verifier, and `box_regression` its box. `trained_state` holds the result, and
`history` its undo stack. `calibration` measures the averages of maxima.

[N] and [A] are the two papers that docs/papers.md lists. A weight vector has one value per node of
a `WeightHierarchy`: the cues, then the features, then the scales.
"""
