"""Solvers of H u = v for many v at once, each written once against `Hessian`."""
