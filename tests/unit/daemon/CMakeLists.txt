gemmd_add_tests(unit gemmd_config gemmd_report)
