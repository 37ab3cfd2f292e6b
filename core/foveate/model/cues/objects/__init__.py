"""The objects cue: a small network that predicts fixations on faces, text and objects.

`inference` runs it on a frame, in the windows of `tiling`. `network` loads its weights, with the
pretrained backbone from `download`, and `architecture` defines its layers.
"""
