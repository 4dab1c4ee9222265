add_subdirectory(core)
add_subdirectory(device)
add_subdirectory(store)
add_subdirectory(io)
