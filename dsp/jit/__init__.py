"""numba support: compilation, caching, SIMD vectors, matrix products and the DFT."""
