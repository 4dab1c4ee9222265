gemmd_add_tests(unit gemmd_planner)
if(TARGET gemmd_dispatch)
  add_subdirectory(dispatch)
endif()
