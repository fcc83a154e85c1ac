"""Classifies images with TensorFlow itself and the model that digits.py saved.

Standard input has the 64 pixels of an image on each line.
"""

import argparse
import sys

import numpy as np
import tensorflow as tf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="the SavedModel's folder")
    classify = tf.saved_model.load(parser.parse_args().model).signatures["serving_default"]
    results = classify(images=np.loadtxt(sys.stdin, np.float32).reshape(-1, 8, 8))
    for digit, probability in zip(results["digit"], results["probability"], strict=True):
        print(f"{digit} {probability:.6g}")


if __name__ == "__main__":
    main()
