"""Losses: arrays in, a float32 scalar out. Their weights belong to the caller."""

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jaxtyping import Bool, Float, Int

from inpaint_jax import ops

Scalar = Float[Array, ""]


def l1(a: Array, b: Array, where: Array | bool = True) -> Scalar:
  """The mean is over every element, also those that `where` zeroes."""
  return jnp.mean(jnp.abs(a.astype(jnp.float32) - b.astype(jnp.float32)) * where)


def log_error(a: Float[Array, "b h w c"], b: Float[Array, "b h w c"]) -> Scalar:
  """Falls as the mean PSNR rises, up to 40 dB: a scratch counts like a large hole."""
  return jnp.log1p(1e4 * jnp.square(a - b).mean((1, 2, 3))).mean()


def cross_entropy(
  logits: Float[Array, "b *n classes"],
  labels: Int[Array, "b *n"],
  where: Bool[Array, "b *n"],
) -> Scalar:
  """The mean over `where` in each image, then over the images that have any.

  With the hole as `where`, this is TransInpaint's masked-token loss (eq. 2).
  """
  hit = labels[..., None] == jnp.arange(logits.shape[-1])
  nll = jax.nn.logsumexp(logits, -1) - jnp.where(hit, logits, 0).sum(-1)
  nll, where = nll.reshape(len(nll), -1), where.reshape(len(nll), -1)
  each = nll.sum(1, where=where) / jnp.maximum(where.sum(1), 1)
  return each.sum() / jnp.maximum(where.any(1).sum(), 1)


def gram(features: Float[Array, "b h w c"]) -> Float[Array, "b c c"]:
  """TransInpaint's G in eq. 11, scaled as by Liu et al. 2018."""
  flat = jax.lax.collapse(features, 1, 3)
  return ops.einsum("bni,bnj->bij", flat, flat, wide=True) / flat[0].size


def commitment(
  latent: Float[Array, "b h w c"], target: Float[Array, "b h w c"]
) -> Scalar:
  """Eq. 9, on standardised features so that shrinking them cannot satisfy it."""
  a, b = (ops.standardize(x, (1, 2)) for x in (latent, jax.lax.stop_gradient(target)))
  return jnp.mean(jnp.square(a - b))


def total_variation(x: Float[Array, "b h w c"]) -> Scalar:
  return l1(x[:, 1:], x[:, :-1]) + l1(x[:, :, 1:], x[:, :, :-1])


def edge_entropy(
  logits: Float[Array, "b h w"], edges: Bool[Array, "b h w"], balanced: bool
) -> Scalar:
  """MMT's eq. 4. The release weights each kind of pixel by the other's share."""
  each = optax.sigmoid_binary_cross_entropy(logits, edges)
  share = edges.mean()
  return jnp.mean(each * jnp.where(edges, 1 - share, share) if balanced else each)


def critic(real_logits: Array, fake_logits: Array) -> Scalar:
  """TransInpaint's eq. 12."""
  return jax.nn.softplus(-real_logits).mean() + jax.nn.softplus(fake_logits).mean()


def adversarial(fake_logits: Array, kind: str) -> Scalar:
  """The generator's side: the non-saturating -log D, or the "linear" -E[D]."""
  if kind == "linear":
    return -jax.nn.sigmoid(fake_logits).mean()
  return jax.nn.softplus(-fake_logits).mean()
