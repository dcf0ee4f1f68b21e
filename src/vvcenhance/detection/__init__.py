"""YOLO detectors: checkpoints, layers, letterbox and NMS."""
