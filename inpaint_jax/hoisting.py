"""Runs what depends on the weights alone once, rather than in every call.

Casting kernels, normalising their spectra and transforming them for a fast convolution
take a third of a CPU's time for one picture.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
from jax.extend import core

from inpaint_jax import runtime


def bind(function: Callable, weights: Any) -> Callable:
  """`partial(function, weights)`, compiled for each shape of its array arguments."""

  @functools.cache
  def compiled(structure: Any, *shapes: jax.ShapeDtypeStruct) -> Callable:
    arguments = jax.tree.unflatten(structure, shapes)
    traced, results = jax.make_jaxpr(function, return_shape=True)(weights, *arguments)
    fixed = [*traced.consts, *jax.tree.leaves(weights)]
    once, each_call = _split(traced.jaxpr, len(fixed))
    prepared, run = runtime.jit(once)(*fixed), runtime.jit(each_call)
    return lambda *xs: jax.tree.unflatten(
      jax.tree.structure(results), run(*prepared, *xs)
    )

  def call(*arguments: Any) -> Any:
    leaves, structure = jax.tree.flatten(arguments)
    shapes = (jax.ShapeDtypeStruct(x.shape, x.dtype) for x in leaves)
    return compiled(structure, *shapes)(*leaves)

  return call


def _split(jaxpr: core.Jaxpr, fixed_count: int) -> tuple[Callable, Callable]:
  """A program of the first inputs, and one of its results and the other inputs."""

  def variables(atoms: Any) -> list[core.Var]:
    return [atom for atom in atoms if isinstance(atom, core.Var)]

  inputs = [*jaxpr.constvars, *jaxpr.invars]
  known, early, late = set(inputs[:fixed_count]), [], []
  for equation in jaxpr.eqns:
    needs = variables(equation.invars)
    # A broadcast is cheaper to repeat than to read back.
    if needs and known.issuperset(needs) and "broadcast" not in equation.primitive.name:
      known.update(equation.outvars)
      early.append(equation)
    else:
      late.append(equation)
  read = variables([*(x for equation in late for x in equation.invars), *jaxpr.outvars])
  handed = [x for x in dict.fromkeys(read) if x in known]

  def program(inputs: list, equations: list, outputs: Any) -> Callable:
    info = jaxpr.debug_info.with_unknown_names()
    part = core.Jaxpr((), inputs, outputs, equations, debug_info=info)
    return core.jaxpr_as_fun(core.ClosedJaxpr(part, ()))

  return (
    program(inputs[:fixed_count], early, handed),
    program([*handed, *inputs[fixed_count:]], late, jaxpr.outvars),
  )
