"""The saliency model: from one frame to its saliency map and spots, with no state between frames.

`pipeline` calls the steps in order: `inputs`, `features`, `cues`, `fusion`, `postprocessing`,
`spots` and `attribution`.

Terms used throughout the package:

- The *grid* is the frame, downsampled to the working resolution. A *cell* is one of its pixels.
- The saliency map has half the width and height of the grid. Its pixels are *map cells*.
- A *cue*, such as intensity, has one or more *features*, and a feature has up to six *scales*.
  Cues, features and scales are the *nodes* of a `WeightHierarchy`.
- A *spot* is a peak of the saliency map. A node's *share* is its fraction of the saliency there.

[N] is Ouerhani et al. (2006), "Cue normalization schemes in saliency-based visual attention
models". [A] is Hügli and Bur, "Adaptive visual attention model". See docs/papers.md.
"""
