# Test data and the reference, which need neither a daemon nor Check.
add_library(test_products STATIC random.c sample.c recipe.c product.c reference.c)
target_link_libraries(test_products PUBLIC gemmd_base)

# Private daemons, and products placed on a connection to one.
if(TARGET gemmd_client AND TARGET gemmd)
  add_library(test_harness STATIC daemon.c connection.c placement.c)
  target_link_libraries(test_harness PUBLIC test_products test_main gemmd_client PkgConfig::JANSSON)
  target_sources(test_harness PRIVATE errand.c footprint.c offspring.c raw.c raw_requests.c)
  target_link_libraries(test_harness PUBLIC gemmd_wire)
  add_dependencies(test_harness gemmd)
endif()
