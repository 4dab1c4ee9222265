gemmd_add_tests(unit gemmd_planner)
