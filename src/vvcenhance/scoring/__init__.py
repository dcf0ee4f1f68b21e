"""AP and F1, as pycocotools computes them, without torch."""
