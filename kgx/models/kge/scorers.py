"""The formulas. Each turns an entity and a relation into a query, which is then compared with candidates.

A complex vector is stored as its real parts followed by its imaginary parts.
"""

import math
from abc import ABC, abstractmethod
from typing import Literal

import torch
from torch import Tensor

from kgx.models.kge.kernels import COMPLEX_PRODUCT, PRODUCT, SUM

Metric = Literal["dot", "euclidean", "manhattan"]


class Scorer(ABC):
    """A model's formula.

    Attributes:
        metric: How a query is compared with a candidate.
        by_relation: Whether a call takes one relation, of shape (1, width), in place of one for each entity.
            Models with a matrix for each relation, or that project their candidates, need this.
        projects: Whether `project` changes the candidates, so that a batch can hold only one relation.
        complex: Whether the vectors are complex, and so of even length.
        expresses_symmetry: Whether two entities can each be the other's best answer under one relation.
    """

    metric: Metric = "dot"
    by_relation = False
    projects = False
    complex = False
    expresses_symmetry = True

    @abstractmethod
    def initial_relations(self, count: int, dim: int, random: torch.Generator) -> Tensor:
        """(count, width) parameters to start from."""

    @abstractmethod
    def query(self, entities: Tensor, relations: Tensor) -> Tensor:
        """(n, dim) entities and (n, width) relations -> (n, dim) queries."""

    def project(self, candidates: Tensor, relations: Tensor) -> Tensor:
        """(n, dim) candidates, as the relation sees them."""
        return candidates

    def affine(self, relations: Tensor) -> Tensor | None:
        """The (n, 3, dim) scale, swap and shift of `RelationVectors`, if the model has that form."""
        return None


class Elementwise(Scorer):
    """A query is the sum, the product or the complex product of the entity and the relation's operand.

    On the CPU, such a model's whole step is fused.
    """

    operation: int

    def operands(self, relations: Tensor) -> Tensor:
        """(n, width) relations -> (n, dim) operands."""
        return relations

    def query(self, entities: Tensor, relations: Tensor) -> Tensor:
        operands = self.operands(relations)
        if self.operation != COMPLEX_PRODUCT:
            return entities + operands if self.operation == SUM else entities * operands
        (a, b), (c, d) = entities.chunk(2, dim=1), operands.chunk(2, dim=1)
        return torch.cat([a * c - b * d, a * d + b * c], dim=1)

    def affine(self, relations: Tensor) -> Tensor | None:
        if self.metric == "manhattan":
            return None
        operands = self.operands(relations)
        zeros = torch.zeros_like(operands)
        if self.operation == SUM:
            return torch.stack([zeros + 1, zeros, operands], dim=1)
        if self.operation == PRODUCT:
            return torch.stack([operands, zeros, zeros], dim=1)
        real, imaginary = operands.chunk(2, dim=1)
        return torch.stack([real.repeat(1, 2), torch.cat([-imaginary, imaginary], dim=1), zeros], dim=1)


class Refinement(Scorer):
    """A model that extends a simpler one, from whose parameters it starts.

    Its batches hold few relations, so from a random start it would take many times as long.
    """

    by_relation = True

    @abstractmethod
    def simpler(self) -> Scorer: ...

    @abstractmethod
    def adopt(self, relations: Tensor, simpler: Tensor) -> None:
        """Change initial `relations` in place, to score as the simpler model's do."""


class TransE(Elementwise):
    operation = SUM
    expresses_symmetry = False

    def __init__(self, norm: int = 2) -> None:
        self.metric = "euclidean" if norm == 2 else "manhattan"

    def initial_relations(self, count: int, dim: int, random: torch.Generator) -> Tensor:
        return 0.01 * torch.randn(count, dim, generator=random)


class _ProjectedTransE(Refinement):
    metric = "euclidean"
    projects = True
    expresses_symmetry = False

    def simpler(self) -> Scorer:
        return TransE()

    def adopt(self, relations: Tensor, simpler: Tensor) -> None:
        relations[:, : simpler.shape[1]] = simpler


class TransH(_ProjectedTransE):
    """A relation is a translation followed by the normal of its hyperplane."""

    def initial_relations(self, count: int, dim: int, random: torch.Generator) -> Tensor:
        translations, normals = torch.randn(2, count, dim, generator=random)
        return torch.cat([0.01 * translations, normals], dim=1)

    def query(self, entities: Tensor, relations: Tensor) -> Tensor:
        return self.project(entities + relations.chunk(2, dim=1)[0], relations)

    def project(self, candidates: Tensor, relations: Tensor) -> Tensor:
        normal = torch.nn.functional.normalize(relations[0].chunk(2)[1], dim=0)
        return torch.addr(candidates, candidates @ normal, normal, alpha=-1)


class TransR(_ProjectedTransE):
    """A relation is a translation followed by the rows of its matrix."""

    def initial_relations(self, count: int, dim: int, random: torch.Generator) -> Tensor:
        translations = 0.01 * torch.randn(count, dim, generator=random)
        return torch.cat([translations, torch.eye(dim).flatten().expand(count, -1)], dim=1)

    def query(self, entities: Tensor, relations: Tensor) -> Tensor:
        return self.project(entities, relations) + relations[:, : entities.shape[1]]

    def project(self, candidates: Tensor, relations: Tensor) -> Tensor:
        dim = candidates.shape[1]
        return candidates @ relations[0, dim:].view(dim, dim)


class RotatE(Elementwise):
    """A relation is an angle for each complex number."""

    metric = "euclidean"
    operation = COMPLEX_PRODUCT
    complex = True

    def initial_relations(self, count: int, dim: int, random: torch.Generator) -> Tensor:
        return math.pi * (2 * torch.rand(count, dim // 2, generator=random) - 1)

    def operands(self, relations: Tensor) -> Tensor:
        return torch.cat([relations.cos(), relations.sin()], dim=1)


class DistMult(Elementwise):
    operation = PRODUCT

    def initial_relations(self, count: int, dim: int, random: torch.Generator) -> Tensor:
        return 0.1 * torch.randn(count, dim, generator=random)


class ComplEx(Elementwise):
    operation = COMPLEX_PRODUCT
    complex = True

    def initial_relations(self, count: int, dim: int, random: torch.Generator) -> Tensor:
        return 0.1 * torch.randn(count, dim, generator=random)


class Rescal(Refinement):
    def simpler(self) -> Scorer:
        return ComplEx()

    def adopt(self, relations: Tensor, simpler: Tensor) -> None:
        form = ComplEx().affine(simpler)
        assert form is not None
        scale, swap, _ = form.unbind(dim=1)
        matrices = scale.diag_embed() + swap.diag_embed().roll(simpler.shape[1] // 2, dims=1)
        relations.copy_(matrices.flatten(1))

    def initial_relations(self, count: int, dim: int, random: torch.Generator) -> Tensor:
        return 0.1 * torch.randn(count, dim * dim, generator=random) / math.sqrt(dim)

    def query(self, entities: Tensor, relations: Tensor) -> Tensor:
        return entities @ relations.view(entities.shape[1], -1)


class HolE(Scorer):
    """r · (h ⋆ t) equals (h * r) · t, with * for circular convolution.

    A relation is kept as its Fourier transform, so that Adagrad finds a rate for each frequency.
    """

    def initial_relations(self, count: int, dim: int, random: torch.Generator) -> Tensor:
        return 0.1 * torch.randn(count, 2 * (dim // 2 + 1), generator=random)

    def query(self, entities: Tensor, relations: Tensor) -> Tensor:
        spectrum = torch.fft.rfft(entities) * torch.complex(*relations.chunk(2, dim=1))
        query: Tensor = torch.fft.irfft(spectrum, n=entities.shape[1])
        return query


def compare(queries: Tensor, candidates: Tensor, metric: Metric) -> Tensor:
    """Score (n, dim) queries against as many candidates, row by row. Higher is more plausible."""
    if metric == "dot":
        return (queries * candidates).sum(dim=1)
    distances: Tensor = torch.linalg.vector_norm(
        queries - candidates, 2 if metric == "euclidean" else 1, dim=1
    )
    return -distances


def compare_all(queries: Tensor, candidates: Tensor, metric: Metric) -> Tensor:
    """Score (n, dim) queries against (m, dim) candidates -> (n, m)."""
    if metric == "dot":
        return queries @ candidates.T
    return -torch.cdist(queries, candidates, 2 if metric == "euclidean" else 1)
