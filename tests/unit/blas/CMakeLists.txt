gemmd_add_tests(blas gemmd_blas_rule)
