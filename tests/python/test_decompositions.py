import numpy as np
import pytest
from comparison import assert_close

import rushlight as torch
from rushlight import distributions, linalg
from rushlight.autograd import gradcheck, gradgradcheck


def positive(A):
    return A @ A.mT + torch.eye(A.size(-2))


def unsigned(factors):
    return tuple(factor.square() for factor in factors)


@pytest.mark.parametrize("shape", [(2, 3, 3), (4, 2), (2, 4)])
@pytest.mark.parametrize(
    "function",
    [
        lambda A: unsigned(linalg.svd(A, full_matrices=False)),
        lambda A: unsigned(linalg.eigh(positive(A) + torch.arange(A.size(-2)).diag())),
        lambda A: tuple(linalg.qr(A)),
        lambda A: linalg.cholesky(positive(A), upper=True),
        lambda A: (positive(A).det(), positive(A).logdet(), positive(A).matrix_power(-3)),
        lambda A: linalg.matrix_norm(A, 2),
    ],
)
def test_first_and_second_derivatives(function, shape):
    A = torch.randn(shape, dtype=torch.float64, requires_grad=True)
    assert gradcheck(function, A) and gradgradcheck(function, A)


def test_the_factors_give_the_matrix_back():
    A, B = torch.randn(2, 5, 3), torch.randn(2, 5, 2)
    U, S, V = A.svd()
    assert_close(U * S[:, None] @ V.mT, A)
    assert_close(linalg.multi_dot(linalg.qr(A, "complete")), A)
    values, vectors = linalg.eigh(positive(A))
    assert_close(vectors * values[:, None] @ vectors.mT, positive(A))
    assert_close(positive(A) @ torch.cholesky_solve(B, positive(A).cholesky()), B, 1e-4)
    assert_close(linalg.lstsq(A[0], B[0]).solution, np.linalg.lstsq(A[0], B[0], rcond=None)[0])
    assert linalg.matrix_rank(A.double() @ A.double().mT).tolist() == [3, 3]
    assert_close(torch.pca_lowrank(A[0], 2).S, linalg.svdvals(A[0] - A[0].mean(0))[:2])
    with pytest.raises(linalg.LinAlgError, match="positive definite"):
        linalg.cholesky(-positive(A))


def test_a_singular_matrix_has_its_cofactors_as_the_gradient():
    A = torch.tensor([[1.0, 2], [2, 4]], requires_grad=True)
    A.det().backward()
    assert_close(A.grad, [[4, -2], [-2, 1]])


def test_a_diagonal_normal_vector_is_independent_normals():
    made = []
    for loc, scale in zip(torch.randn(2, 4, 3), torch.rand(2, 4, 3) + 0.5, strict=True):
        joint = distributions.MultivariateNormal(loc, scale.square().diag_embed())
        made.append((joint, distributions.Independent(distributions.Normal(loc, scale), 1)))
    (joint, product), value = made[0], torch.randn(5, 4, 3)
    assert_close(joint.log_prob(value), product.log_prob(value))
    assert_close(joint.entropy(), product.entropy())
    assert_close(*map(distributions.kl_divergence, *made))


@pytest.mark.parametrize(
    "law",
    [
        distributions.Gamma(torch.tensor([0.5, 3]), 2),
        distributions.Dirichlet(torch.tensor([1.0, 2, 5])),
        distributions.MultivariateNormal(torch.ones(2), torch.tensor([[1, 0.8], [0.8, 1]])),
    ],
)
def test_samples_have_the_moments_and_the_entropy(law):
    samples = law.sample([20000])
    assert_close(samples.mean(0), law.mean, 0.03)
    assert_close(samples.var(0), law.variance, 0.03)
    assert_close(-law.log_prob(samples).mean(0), law.entropy(), 0.04)


def test_powers_and_solutions_keep_their_values_and_precision():
    endless, A = torch.tensor([[float("inf"), 1], [1, 1]]), torch.randn(3, 3, dtype=torch.float64)
    assert linalg.matrix_power(endless, 1).equal(endless)
    for n in -3, 0, 6, 11:
        assert np.allclose(linalg.matrix_power(A, n), np.linalg.matrix_power(A.numpy(), n))
    with torch.autocast("cpu"):
        assert linalg.lstsq(torch.eye(3), torch.ones(3, 1)).solution.dtype == torch.float32


def test_what_has_no_meaning_is_refused():
    with pytest.raises(linalg.LinAlgError, match="positive definite"):
        linalg.cholesky(torch.full((2, 2), float("nan")))
    with pytest.raises(RuntimeError, match="only the ends"):
        linalg.multi_dot([torch.eye(2), torch.ones(2), torch.eye(2)])
    with pytest.raises(ValueError, match="symmetric"):
        distributions.MultivariateNormal(torch.zeros(2), torch.tensor([[1.0, 5], [0, 1]]))
    with pytest.raises(RuntimeError, match="floating-point"):
        torch.hann_window(4, dtype=torch.int64)
