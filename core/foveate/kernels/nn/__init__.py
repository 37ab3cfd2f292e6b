"""A small inference engine for the convolutional network of the objects cue.

On that network onnxruntime takes 1.15 to 1.3 times as long, ncnn 1.4 to 1.5, OpenVINO 1.7 to 1.9
and `cv2.dnn` 1.8 to 2.0. `builder` translates layers to instructions, and
`interpreter` executes them with the SIMD operations of `tiles`.
"""
