gemmd_add_tests(unit gemmd_base)
