"""The kernels of shot detection and of the motion cue.

`global_shift` estimates the camera's motion between two frames, and `affine_warp` refines it.
`illumination` estimates the change of lighting. `difference` removes both, and measures what
remains. `flow` turns several such differences into the cue's response, with the focus of
`expansion` of a camera that moves forward.
"""
