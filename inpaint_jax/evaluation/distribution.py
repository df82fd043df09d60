"""Scores of whole sets of features: the Fréchet distance, P-IDS and U-IDS."""

import warnings
from collections.abc import Sequence

import numpy as np

Features = Sequence[np.ndarray]  # One vector for each picture.

_CHUNK = 1024


def frechet_distance(real: Features, filled: Features) -> float:
  """Heusel et al. 2017, eq. 6. It needs two pictures or more in each set.

  With covariances A'A and B'B, the trace of the root of their product is the sum of
  the singular values of AB'. Unlike a matrix square root, that stays real and exact
  when there are fewer pictures than features.
  """
  (mean_a, a), (mean_b, b) = _gaussian(real), _gaussian(filled)
  shared = np.linalg.svd(a @ b.T, compute_uv=False).sum()
  distance = np.sum((mean_a - mean_b) ** 2) + np.sum(a**2) + np.sum(b**2) - 2 * shared
  return max(float(distance), 0.0)


def discriminative_scores(real: Features, filled: Features) -> tuple[float, float]:
  """P-IDS and U-IDS (Zhao et al. 2021): how well fills fool a linear SVM."""
  from sklearn import exceptions, svm

  features = np.array([*real, *filled], np.float64)
  is_real = np.arange(len(features)) < len(real)
  with warnings.catch_warnings(action="ignore", category=exceptions.ConvergenceWarning):
    # The iteration limit is part of the published definition.
    classifier = svm.LinearSVC(dual=False).fit(features, is_real)
  realness = classifier.decision_function(features)
  paired = np.mean(realness[~is_real] > realness[is_real])
  return float(paired), float(np.mean((realness > 0) != is_real))


def _gaussian(features: Features) -> tuple[np.ndarray, np.ndarray]:
  """The mean and a factor of the covariance, without copying all the features."""
  count, width = len(features), len(features[0])
  starts = range(0, count, _CHUNK)

  def chunk(start: int) -> np.ndarray:
    return np.array(features[start : start + _CHUNK], np.float64)

  mean = np.sum([chunk(start).sum(0) for start in starts], 0) / count
  if count <= width:
    return mean, (np.array(features, np.float64) - mean) / np.sqrt(count - 1)
  scatter = np.zeros((width, width))
  for start in starts:
    centred = chunk(start) - mean
    scatter += centred.T @ centred
  variances, axes = np.linalg.eigh(scatter / (count - 1))
  return mean, (axes * np.sqrt(variances.clip(0))).T
